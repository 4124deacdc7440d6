// Package generated holds the output of reconciler-gen, in the folders below.
package generated

//go:generate go run ../../../generator/cmd/reconciler-gen --config ../codegen.yaml
