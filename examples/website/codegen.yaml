# yaml-language-server: $schema=../../docs/codegen.schema.json
operator: website-operator
resources:
  - package: ./api/v1
    deepcopy: true
    crds: true
controllers:
  - for: Website
    owns: [ConfigMap, Secret, Service, Deployment, Job, Ingress]
    reads: [Secret]
