# yaml-language-server: $schema=../../docs/codegen.schema.json
operator: database-operator
resources:
  - package: ./api/v1
    deepcopy: true
    crds: true
controllers:
  - for: Database
    owns: [ConfigMap, Secret, Service, StatefulSet, PodDisruptionBudget]
    patches: [Pod]
    deletes: [Pod]
  - for: DatabaseUser
    owns: [Secret]
    reads: [Pod]
