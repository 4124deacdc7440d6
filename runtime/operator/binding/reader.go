package binding

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	obj := T(new(S))
	if err := read.get(ctx, key, obj); err != nil {
		return nil, err
	}
	return obj, nil
}

// GetUntyped is [Get] for a kind that has no Go type.
func GetUntyped(ctx context.Context, read Reader, kind Kind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind.GVK)
	if err := read.get(ctx, key, obj); err != nil {
		return nil, err
	}
	return obj, nil
}

func (read Reader) get(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	in, err := read()
	if err != nil {
		return err
	}
	return in.Get(ctx, key, obj)
}

// List returns the objects whose Go type is S, as reconcile.List finds them.
func List[S any, T Object[S]](ctx context.Context, read Reader, opts []client.ListOption) ([]T, error) {
	return list(ctx, read, opts, func() T { return new(S) })
}

// ListUntyped is [List] for a kind that has no Go type.
func ListUntyped(
	ctx context.Context, read Reader, kind Kind, opts []client.ListOption,
) ([]*unstructured.Unstructured, error) {
	return list(ctx, read, opts, func() *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(kind.GVK)
		return obj
	})
}

func list[T client.Object](ctx context.Context, read Reader, opts []client.ListOption, newItem func() T) ([]T, error) {
	in, err := read()
	if err != nil {
		return nil, err
	}
	return inputs.ListItems(ctx, in, newItem, opts)
}
