package object

import "github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"

// A Path leads to a field of an object.
type Path = jsonpath.Path

// Paths that several packages use.
var (
	Labels      = jsonpath.Pattern("metadata.labels")
	Annotations = jsonpath.Pattern("metadata.annotations")
	Replicas    = jsonpath.Pattern("spec.replicas")
)
