package operator

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/methods"
)

// A Handler is a renderer, without the names that are particular to its kind.
type Handler[T client.Object] struct {
	render        func(ctx context.Context, owner T, read Reader) ([]client.Object, error)
	observe       func(ctx context.Context, owner T, result apply.Result) error
	finalizerName string
	finalize      func(ctx context.Context, owner T) error
	// err says what is wrong with the renderer.
	err error
}

// Bind makes a Handler of r, given the methods of the three interfaces R, O and F
// as functions. It leaves out those that r does not implement, and finds those that r has
// got wrong with lookup. That passes on what t.MethodByName returns for each method of O
// and F: unless the names are constants, the linker keeps every exported method in the program.
func Bind[T client.Object, Objects, R, O, F any](
	r R,
	render func(R, context.Context, T, Reader) (Objects, error),
	list func(Objects) []client.Object,
	observe func(O, context.Context, T, apply.Result) error,
	finalizerName func(F) string,
	finalize func(F, context.Context, T) error,
	lookup func(t reflect.Type, found func(reflect.Method, bool)),
) Handler[T] {
	if isNil(r) {
		return Handler[T]{err: errors.New("the renderer is nil")}
	}
	observer, observes, observerErr := methods.Optional[O](r, lookup)
	finalizer, finalizes, finalizerErr := methods.Optional[F](r, lookup)

	h := Handler[T]{err: errors.Join(observerErr, finalizerErr)}
	h.render = func(ctx context.Context, owner T, read Reader) ([]client.Object, error) {
		objects, err := render(r, ctx, owner, read)
		return slices.DeleteFunc(list(objects), isNil), err
	}
	if observes {
		h.observe = func(ctx context.Context, owner T, result apply.Result) error {
			return observe(observer, ctx, owner, result)
		}
	}
	if finalizes {
		h.finalizerName = finalizerName(finalizer)
		h.finalize = func(ctx context.Context, owner T) error { return finalize(finalizer, ctx, owner) }
	}
	return h
}

// AsObjects converts a slice of one kind of object.
func AsObjects[T client.Object](typed []T) []client.Object {
	objects := make([]client.Object, len(typed))
	for i, obj := range typed {
		objects[i] = obj
	}
	return objects
}

// isNil also sees a nil pointer or func inside an interface.
func isNil[T any](value T) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
}
