// Package generated is the parent of ready-made reconcilers, loops and mocks for
// the built-in kinds of core, apps, batch, rbac and networking v1. An operator that
// needs only those can import them and never run the generator.
package generated

//go:generate go run ../generator/cmd/reconciler-gen --config ../codegen.yaml
