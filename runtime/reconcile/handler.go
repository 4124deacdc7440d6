package reconcile

import (
	"context"
	"errors"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/methods"
)

// A Handler is what a loop calls. Only Reconcile is required.
type Handler[T client.Object] struct {
	// Reconcile gets its own copy of a live object. Changes to the copy's status
	// are stored; other changes are not.
	Reconcile func(ctx context.Context, obj T) (Result, error)

	// Deletion learns that no object has the name any more. It is best effort: a
	// deletion while the loop is down, or one followed at once by a new object of
	// that name, is not reported.
	Deletion func(ctx context.Context, req Request) error

	// FinalizerName is stored on an object before Reconcile first sees it.
	FinalizerName string

	// Finalize cleans up after a terminating object, which stays until it returns
	// nil. It may be called again after that.
	Finalize func(ctx context.Context, obj T) error

	// err is a mistake that Bind found.
	err error
}

// Bind makes a Handler of rec, given the methods of the three interfaces R, D and
// F as method expressions. It leaves out those that rec does not implement. If
// rec has only a part of one, or a method of the wrong type, [Loop.Run] fails.
func Bind[T client.Object, R, D, F any](
	rec R,
	reconcile func(R, context.Context, T) (Result, error),
	deletion func(D, context.Context, Request) error,
	finalizerName func(F) string,
	finalize func(F, context.Context, T) error,
) Handler[T] {
	var h Handler[T]
	if any(rec) != nil {
		h.Reconcile = func(ctx context.Context, obj T) (Result, error) { return reconcile(rec, ctx, obj) }
	}
	d, ok, deletionFault := methods.Optional[D](rec, methods.All)
	if ok {
		h.Deletion = func(ctx context.Context, req Request) error { return deletion(d, ctx, req) }
	}
	f, ok, finalizerFault := methods.Optional[F](rec, methods.All)
	if ok {
		h.FinalizerName = finalizerName(f)
		h.Finalize = func(ctx context.Context, obj T) error { return finalize(f, ctx, obj) }
	}
	h.err = errors.Join(deletionFault, finalizerFault)
	return h
}

// OrNoop returns the func f or, if that is nil, one that returns zero values.
func OrNoop[F any](f F) F {
	fn := reflect.ValueOf(&f).Elem()
	if fn.IsNil() {
		var zeros []reflect.Value
		for out := range fn.Type().Outs() {
			zeros = append(zeros, reflect.Zero(out))
		}
		fn.Set(reflect.MakeFunc(fn.Type(), func([]reflect.Value) []reflect.Value { return zeros }))
	}
	return f
}
