apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: website-system
resources:
  - web.example.com_websites.yaml # generated
  - role.yaml # generated
  - webhooks.yaml # generated
  - account.yaml
  - deployment.yaml
images:
  - name: website-operator
    newTag: dev
