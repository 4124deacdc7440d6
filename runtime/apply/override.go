package apply

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/override"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/invalid"
)

// Override returns a copy of obj with an end user's patch, in JSON or YAML, applied to it: a
// strategic merge patch for one of Kubernetes' own kinds, and a JSON merge patch for any other.
//
// It is strict. A field that the kind does not have is an error that names its path, and
// so is a change to the object's name, namespace, owner references or policy.
func Override[T client.Object](obj T, patch []byte) (T, error) {
	patched, err := override.Apply(obj, patch)
	return patched, invalid.Mark(err)
}
