package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/tracked"
)

// A Reader gets an object for the renderer of one owner.
type Reader func(ctx context.Context, key client.ObjectKey, obj client.Object) error

// Get returns the object whose Go type is S, or nil and an error.
func Get[S any, T objectOf[S]](ctx context.Context, read Reader, key client.ObjectKey) (T, error) {
	obj := T(new(S))
	if err := read(ctx, key, obj); err != nil {
		return nil, err
	}
	return obj, nil
}

// A source is where a Reader finds objects: the watches of a running controller,
// the lists of a plan, or memory.
type source interface {
	namespaced(kind schema.GroupVersionKind) (bool, error)
	// get has no namespace in key if the kind has none.
	get(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey, obj client.Object) error
}

// ownerInputs give every source the same default namespace and the same errors.
type ownerInputs struct {
	source
	namespace string
	scheme    *runtime.Scheme
}

// Read implements [Reader] and tracked.Reader.
func (in ownerInputs) Read(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	kind, err := apiutil.GVKForObject(obj, in.scheme)
	if err != nil {
		return err
	}
	namespaced, err := in.namespaced(kind)
	switch {
	case err != nil:
		return fmt.Errorf("reading %s: %w", idOf(kind, key), err)
	case key.Name == "":
		return fmt.Errorf("reading a %s: the key has no name", kind.Kind)
	case namespaced:
		key.Namespace = cmp.Or(key.Namespace, in.namespace)
	default:
		key.Namespace = ""
	}
	err = in.get(ctx, kind, key, obj)
	if apierrors.IsNotFound(err) {
		return &missingInputError{idOf(kind, key), err}
	}
	return err
}

// An applierReader gets what the applier reads outside a set: the inputs of a workload that
// reloads, and the claims of a StatefulSet. It refuses an input that the role would not
// cover, so that a developer with all rights sees the mistake too.
type applierReader struct {
	Declaration
	inputs ownerInputs
}

func (d Declaration) withApplierReader(ctx context.Context, inputs ownerInputs) context.Context {
	return tracked.WithReader(ctx, applierReader{d, inputs})
}

func (r applierReader) Read(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	kind := obj.GetObjectKind().GroupVersionKind()
	if _, declared := find(r.readable(), obj); !declared && isPodInput(kind.GroupKind()) {
		return terminal.Mark(fmt.Errorf("its pods read %s, which the operator may not: add %s to `reads` of %s in codegen.yaml, and generate again",
			idOf(kind, key), kind.Kind, r.For.gvk.Kind))
	}
	return r.inputs.Read(ctx, key, obj)
}

// A missingInputError is a Reader's NotFound. Unlike any other NotFound, it needs
// no retry, since the object wakes its reader when it appears.
type missingInputError struct {
	id       apply.ID
	notFound error
}

func (e *missingInputError) Error() string { return e.id.String() + " does not exist" }
func (e *missingInputError) Unwrap() error { return e.notFound }

// isInputMissing reports whether err tells of missing inputs and of nothing else.
func isInputMissing(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		switch err := err.(type) { //nolint:errorlint // errors.As is content with one of several joined errors.
		case *missingInputError:
			return true
		case interface{ Unwrap() []error }:
			return !slices.ContainsFunc(err.Unwrap(), func(err error) bool { return !isInputMissing(err) })
		}
	}
	return false
}

func notFound(kind schema.GroupVersionKind, name string) error {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return apierrors.NewNotFound(resource.GroupResource(), name)
}
