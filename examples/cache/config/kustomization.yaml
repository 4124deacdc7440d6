apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
images:
  # Set newName to where you push the image. A cluster asks Docker Hub for a name with no host.
  - {name: operator, newName: localhost/cache-operator, newTag: dev}
patches:
  # The generated Role has no namespace.
  - target: {kind: Role, name: cache-operator-leader-election}
    patch: |
      - {op: add, path: /metadata/namespace, value: cache-system}
resources:
  - account.yaml
  - deployment.yaml
  - role.yaml
  - cache.example.com_caches.yaml
