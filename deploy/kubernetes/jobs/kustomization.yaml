# An agent that runs each attempt as a Job. These files take the servers to be in the namespace `oncue`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [access.yaml, agent.yaml]
configMapGenerator:
  - name: oncue-pod-template
    namespace: oncue
    files: [pod.yaml]
images:
  # Add newName with the registry that you pushed the image to.
  - {name: oncue, newTag: 0.2.0}
