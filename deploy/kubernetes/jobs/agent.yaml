# Needs the secret oncue-jobs-agent, with the key `token`. The agent serves that token's queues.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: oncue-jobs-agent
  namespace: oncue
spec:
  serviceName: oncue-jobs-agent # an agent listens on no port, so there is no such service, and no probe
  replicas: 1
  selector:
    matchLabels: &labels {app.kubernetes.io/name: oncue, app.kubernetes.io/component: jobs-agent}
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: oncue-jobs-agent
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10 # its Jobs go on without it, and the next pod takes them up
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: oncue
          args: [agent, --containers, kubernetes, --pod-template, /etc/oncue/pod.yaml, --slots, "50"]
          env:
            - {name: ONCUE_SERVER, value: "oncue-server-0.oncue-server:7420,oncue-server-1.oncue-server:7420"}
            - name: ONCUE_TOKEN
              valueFrom: {secretKeyRef: {name: oncue-jobs-agent, key: token}}
            - {name: ONCUE_LOG_FORMAT, value: json}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/oncue}
            - {name: template, mountPath: /etc/oncue, readOnly: true}
      volumes:
        - name: template
          configMap: {name: oncue-pod-template}
  # Its identity, by which the next pod finds the Jobs of this one.
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
