package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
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
	namespaced(kind Kind) (bool, error)
	// get has a namespace in key if, and only if, the kind has one.
	get(ctx context.Context, kind Kind, key client.ObjectKey, obj client.Object) error
}

// reader gives every source the same default namespace and the same errors.
func (d Declaration) reader(owner client.Object, from source) Reader {
	return func(ctx context.Context, key client.ObjectKey, obj client.Object) error {
		kind, ok := find(d.readable(), obj)
		if !ok {
			return fmt.Errorf("%T is in neither `owns` nor `reads`", obj)
		}
		namespaced, err := from.namespaced(kind)
		switch {
		case err != nil:
			return fmt.Errorf("reading %s: %w", kind.id(key), err)
		case key.Name == "":
			return fmt.Errorf("reading a %s: the key has no name", kind.gvk.Kind)
		case namespaced:
			key.Namespace = cmp.Or(key.Namespace, owner.GetNamespace())
		default:
			key.Namespace = ""
		}
		switch err := from.get(ctx, kind, key, obj); {
		case apierrors.IsNotFound(err):
			return &missingInputError{kind.id(key), err}
		case err != nil:
			return fmt.Errorf("reading %s: %w", kind.id(key), err)
		}
		return nil
	}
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

func notFound(kind Kind, name string) error {
	resource, _ := meta.UnsafeGuessKindToResource(kind.gvk)
	return apierrors.NewNotFound(resource.GroupResource(), name)
}

// InMemoryReader returns a Reader that finds objects, typed or unstructured, and
// nothing else. An object with no namespace is in the owner's.
func (d Declaration) InMemoryReader(owner client.Object, objects []client.Object) Reader {
	return d.reader(owner, inMemory{owner.GetNamespace(), objects})
}

type inMemory struct {
	defaultNamespace string
	objects          []client.Object
}

// Only a cluster knows. Since objects and keys have the same default, it makes no difference.
func (inMemory) namespaced(Kind) (bool, error) { return true, nil }

func (m inMemory) get(_ context.Context, kind Kind, key client.ObjectKey, obj client.Object) error {
	// Of two with one name the last counts, as if they were applied in order.
	for _, stored := range slices.Backward(m.objects) {
		if isNil(stored) || stored.GetName() != key.Name || cmp.Or(stored.GetNamespace(), m.defaultNamespace) != key.Namespace || !kind.matches(stored) {
			continue
		}
		if err := copyInto(obj, stored); err != nil {
			return err
		}
		if secret, ok := obj.(*corev1.Secret); ok {
			mergeStringData(secret)
		}
		return nil
	}
	return notFound(kind, key.Name)
}

// copyInto makes the typed object dst a copy of src, which is of the same type or unstructured.
func copyInto(dst, src client.Object) error {
	if content, ok := src.(runtime.Unstructured); ok {
		return runtime.DefaultUnstructuredConverter.FromUnstructured(runtime.DeepCopyJSON(content.UnstructuredContent()), dst)
	}
	if reflect.TypeOf(dst) != reflect.TypeOf(src) {
		return fmt.Errorf("it is a %T, and not a %T", src, dst)
	}
	reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(src.DeepCopyObject()).Elem())
	return nil
}

// mergeStringData does what the API server does when it stores a Secret.
func mergeStringData(secret *corev1.Secret) {
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}
