package binding

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/methods"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/action"
)

// A Handler is the renderer of owners whose Go type is T.
type Handler[T client.Object] struct{ Funcs }

// Funcs are a renderer's methods, without the names and types that are particular to its kind.
// The func of an optional method is nil if the renderer lacks that method.
type Funcs struct {
	// Render returns no nil object.
	Render        func(ctx context.Context, owner client.Object, read Reader) ([]client.Object, error)
	Observe       func(ctx context.Context, owner client.Object, result apply.Result) error
	FinalizerName string
	Finalize      func(ctx context.Context, owner client.Object) error
	Actions       func(ctx context.Context, owner client.Object, read Reader) ([]action.Action, error)
	// Validate is given nil for old at a creation.
	Validate func(ctx context.Context, old, owner client.Object, read Reader) error
	// Err says what is wrong with the renderer.
	Err error
}

// An Optional adds the methods of one interface to a Handler, if the renderer has them. The
// interface need not include the renderer's own method, so a new one needs no mock of that.
type Optional[T client.Object] func(h *Handler[T], renderer any, lookup methods.Lookup) error

// Bind makes a Handler of r.
//
// lookup passes on what t.MethodByName returns for each optional method, so that a method with a wrong
// signature is found. Unless the names are constants, the linker keeps every exported method in the program.
func Bind[T client.Object, R, Objects any](
	r R,
	render func(R, context.Context, T, Reader) (Objects, error),
	list func(Objects) []client.Object,
	lookup func(t reflect.Type, found func(reflect.Method, bool)),
	optional ...Optional[T],
) Handler[T] {
	if isNil(r) {
		return Handler[T]{Funcs{Err: errors.New("the renderer is nil")}}
	}
	var h Handler[T]
	h.Render = func(ctx context.Context, owner client.Object, read Reader) ([]client.Object, error) {
		objects, err := render(r, ctx, owner.(T), read)
		return slices.DeleteFunc(list(objects), isNil), err
	}
	for _, add := range optional {
		h.Err = errors.Join(h.Err, add(&h, r, lookup))
	}
	return h
}

// optional returns the Optional that calls add for a renderer that implements the interface I.
func optional[I any, T client.Object](add func(*Handler[T], I)) Optional[T] {
	return func(h *Handler[T], renderer any, lookup methods.Lookup) error {
		implementation, ok, err := methods.Optional[I](renderer, lookup)
		if ok {
			add(h, implementation)
		}
		return err
	}
}

// Observer binds the method that sets status from the applier's result.
func Observer[I any, T client.Object](observe func(I, context.Context, T, apply.Result) error) Optional[T] {
	return optional(func(h *Handler[T], observer I) {
		h.Observe = func(ctx context.Context, owner client.Object, result apply.Result) error {
			return observe(observer, ctx, owner.(T), result)
		}
	})
}

// Finalizer binds the two methods of a finalizer.
func Finalizer[I any, T client.Object](name func(I) string, finalize func(I, context.Context, T) error) Optional[T] {
	return optional(func(h *Handler[T], finalizer I) {
		h.FinalizerName = name(finalizer)
		h.Finalize = func(ctx context.Context, owner client.Object) error { return finalize(finalizer, ctx, owner.(T)) }
	})
}

// Actor binds the method that returns an owner's actions.
func Actor[I any, T client.Object](actions func(I, context.Context, T, Reader) ([]action.Action, error)) Optional[T] {
	return optional(func(h *Handler[T], actor I) {
		h.Actions = func(ctx context.Context, owner client.Object, read Reader) ([]action.Action, error) {
			return actions(actor, ctx, owner.(T), read)
		}
	})
}

// Validator binds the method that refuses an owner at admission.
func Validator[I any, T client.Object](validate func(I, context.Context, T, T, Reader) error) Optional[T] {
	return optional(func(h *Handler[T], validator I) {
		h.Validate = func(ctx context.Context, old, owner client.Object, read Reader) error {
			previous, _ := old.(T) // A nil old becomes a nil T.
			return validate(validator, ctx, previous, owner.(T), read)
		}
	})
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
