# yaml-language-server: $schema=../../docs/codegen.schema.json
operator: website-operator
chart: charts/website-operator
reference: docs/api.md
resources:
  - package: ./api/v1
    deepcopy: true
    crds: true
  - package: ./api/v2alpha1
    deepcopy: true
    crds: true
controllers:
  - for: Website
    owns: [ConfigMap, Secret, Service, Deployment, Job, Ingress]
    reads: [Secret]
    admission: true
