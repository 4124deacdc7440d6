# yaml-language-server: $schema=../../docs/codegen.schema.json
resources:
  - package: ./api/v1
    deepcopy: true
