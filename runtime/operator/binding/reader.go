package binding

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
)

// A Reader returns the inputs of one owner. A generated reader is a Reader with typed methods.
type Reader func() (*inputs.Inputs, error)

// InMemoryReader returns a Reader that finds objects, typed or unstructured, and
// nothing else. An object with no namespace is in the owner's.
func (d Declaration) InMemoryReader(owner client.Object, objects []client.Object) Reader {
	memory := inputs.Memory{Objects: objects, Namespace: owner.GetNamespace(), Scheme: runtime.NewScheme()}
	err := d.AddToScheme(memory.Scheme)
	// Each read is a pass of its own, so a test may change an object between two reads.
	return func() (*inputs.Inputs, error) {
		in := inputs.InMemory(memory, owner.GetNamespace())
		in.Declare(d.ForInputs())
		return in, err
	}
}

// Get returns the object whose Go type is S, or nil and an error.
func Get[S any, T Object[S]](ctx context.Context, read Reader, key client.ObjectKey) (T, error) {
	in, err := read()
	if err != nil {
		return nil, err
	}
	obj := T(new(S))
	if err := in.Get(ctx, key, obj); err != nil {
		return nil, err
	}
	return obj, nil
}
