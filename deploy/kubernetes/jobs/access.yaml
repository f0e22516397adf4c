# Jobs get a namespace of their own, because whoever can make a pod in a namespace can read all of its secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: oncue-jobs
  labels:
    pod-security.kubernetes.io/enforce: baseline # no privileged pods, and nothing of the node's
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: oncue-jobs-agent
  namespace: oncue
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: oncue-jobs-agent
  namespace: oncue-jobs
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, patch, delete]} # patch opens the gate of a Job's first pod
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, get]} # each goes with the Job that owns it
  - {apiGroups: [""], resources: [events], verbs: [list]} # to say why a Job has no pod
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: oncue-jobs-agent
  namespace: oncue-jobs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: oncue-jobs-agent}
subjects:
  - {kind: ServiceAccount, name: oncue-jobs-agent, namespace: oncue}
