# yaml-language-server: $schema=docs/codegen.schema.json
resources:
  - package: k8s.io/api/core/v1
  - package: k8s.io/api/apps/v1
  - package: k8s.io/api/batch/v1
  - package: k8s.io/api/rbac/v1
  - package: k8s.io/api/networking/v1
