apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [servers.yaml, gateway.yaml, agents.yaml]
configMapGenerator:
  - name: oncue-gateway
    files: [haproxy.cfg]
images:
  # Add newName with the registry that you pushed the image to.
  - {name: oncue, newTag: 0.2.0}
