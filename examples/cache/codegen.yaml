# yaml-language-server: $schema=../../docs/codegen.schema.json
operator: cache-operator
resources:
  - package: ./api/v1
    deepcopy: true
    crds: true
controllers:
  - for: Cache
    owns: [Deployment, Job, Secret, Service]
    reads: [CustomResourceDefinition]
