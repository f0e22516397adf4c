# What each Job starts from. The agent fills in the first container's image, command and variables.
apiVersion: v1
kind: Pod
metadata:
  namespace: oncue-jobs
spec:
  securityContext:
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: job
      resources:
        requests: {cpu: 100m, memory: 128Mi} # a task's `cpus` and `memory` replace these
      securityContext:
        allowPrivilegeEscalation: false
