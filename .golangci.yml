version: "2"

run:
  allow-serial-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/reconcilergen/reconciler-gen]

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - loggercheck
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  exclusions:
    presets: [std-error-handling]

  settings:
    gocognit:
      min-complexity: 30
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: error-strings
        - name: exported
          arguments: [disable-stuttering-check]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming

    # The architecture. In lax mode an import passes unless it is denied, and a longer allowed prefix wins.
    depguard:
      rules:
        generator:
          list-mode: lax
          files: ["${config-path}/generator/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/generator
            - github.com/reconcilergen/reconciler-gen/templates
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "the generator imports only templates"}
            - {pkg: sigs.k8s.io/controller-runtime, desc: "the generator must build quickly"}
            - {pkg: k8s.io/client-go, desc: "the generator must build quickly"}
        templates:
          list-mode: lax
          files: ["${config-path}/templates/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/templates
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "templates have their own plain input"}
            - {pkg: sigs.k8s.io/controller-runtime, desc: "the generator must build quickly"}
            - {pkg: k8s.io/client-go, desc: "the generator must build quickly"}
        generated:
          list-mode: lax
          files: ["${config-path}/generated/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/generated
            - github.com/reconcilergen/reconciler-gen/runtime/reconcile$
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "generated code imports only reconcile"}
        runtime:
          list-mode: lax
          files: ["${config-path}/runtime/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/runtime
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "the runtime stands alone"}
            - {pkg: github.com/dave/jennifer, desc: "the runtime stands alone"}
        reconcile:
          list-mode: lax
          files: ["${config-path}/runtime/reconcile/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal
            - github.com/reconcilergen/reconciler-gen/runtime/internal
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "reconcile knows apply only as an interface"}
        leaves:
          list-mode: lax
          files: ["${config-path}/runtime/merge/**", "${config-path}/runtime/predicates/**", "${config-path}/runtime/internal/**", "${config-path}/runtime/apply/internal/object/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/runtime/internal
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "these are the bottom of the runtime"}
        pure:
          list-mode: lax
          files: ["${config-path}/runtime/apply/internal/{claims,decide,desired,drift,fields,health,manifest,object,override,ownership,pack,record,refusal}/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/manifest
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/override
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/pack
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal
            - github.com/reconcilergen/reconciler-gen/runtime/internal
            - github.com/reconcilergen/reconciler-gen/runtime/merge
            - k8s.io/client-go/kubernetes/scheme
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "deciding is pure: it imports nothing that holds a client or state"}
            - {pkg: k8s.io/client-go, desc: "deciding is pure: it holds no client"}
        below-the-engine:
          list-mode: lax
          files: ["${config-path}/runtime/apply/internal/**", "!$test"]
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/runtime/apply/internal/engine, desc: "only package apply drives the engine"}
            - {pkg: github.com/reconcilergen/reconciler-gen/runtime/reconcile, desc: "an applier knows its loop only through package pass"}
