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
          files: ["${config-path}/runtime/merge/**", "${config-path}/runtime/predicates/**", "${config-path}/runtime/internal/**", "${config-path}/runtime/apply/internal/object/**", "${config-path}/runtime/apply/internal/pack/**", "${config-path}/runtime/apply/internal/server/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/pack
            - github.com/reconcilergen/reconciler-gen/runtime/internal
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "these are the bottom of the runtime"}
        deciders:
          list-mode: lax
          files: ["${config-path}/runtime/apply/internal/health/**", "${config-path}/runtime/apply/internal/manifest/**", "${config-path}/runtime/apply/internal/member/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object
            - github.com/reconcilergen/reconciler-gen/runtime/internal
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "health, manifest and member import only object"}
        drift:
          list-mode: lax
          files: ["${config-path}/runtime/apply/internal/drift/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member
            - github.com/reconcilergen/reconciler-gen/runtime/merge
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "drift imports member and merge"}
        plan:
          list-mode: lax
          files: ["${config-path}/runtime/apply/internal/plan/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object
            - github.com/reconcilergen/reconciler-gen/runtime/internal
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member
            - github.com/reconcilergen/reconciler-gen/runtime/merge
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "plan imports drift, health, member and merge"}
        live:
          list-mode: lax
          files: ["${config-path}/runtime/apply/internal/live/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/pack
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/server
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object
            - github.com/reconcilergen/reconciler-gen/runtime/internal
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member
            - github.com/reconcilergen/reconciler-gen/runtime/predicates
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "live imports drift, health, member and predicates"}
        write:
          list-mode: lax
          files: ["${config-path}/runtime/apply/internal/write/**", "!$test"]
          allow:
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/server
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object
            - github.com/reconcilergen/reconciler-gen/runtime/internal
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member
            - github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan
            - github.com/reconcilergen/reconciler-gen/runtime/merge
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/, desc: "write imports plan, drift, member and merge"}
        pure:
          list-mode: lax
          files: ["${config-path}/runtime/apply/internal/**", "!**/internal/live/**", "!**/internal/write/**", "!**/internal/server/**", "!$test"]
          deny:
            - {pkg: github.com/reconcilergen/reconciler-gen/runtime/apply/internal/server, desc: "deciding is pure: only live and write hold a client"}
            - {pkg: k8s.io/client-go, desc: "deciding is pure: only live and write hold a client"}
            - {pkg: sigs.k8s.io/controller-runtime, desc: "deciding is pure: only live and write hold a client"}
