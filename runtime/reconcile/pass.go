package reconcile

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/tracked"
)

// A pass is one turn of the loop over an object that exists.
type pass[T client.Object] struct {
	*reconciler[T]
	req Request
	// stored is the object as last seen on the server. It may be the informer's, so it is never changed.
	stored T
	reads  tracked.Reads
}

func (p *pass[T]) run(ctx context.Context) (Result, error) {
	if p.needsFinalizer() {
		if err := p.addFinalizer(ctx); err != nil {
			return Result{}, err
		}
	}
	// Adding the finalizer may have brought a later version to light.
	if terminating(p.stored) {
		return Result{}, p.finalize(ctx)
	}
	if !p.manages(p.stored) {
		return Result{}, nil
	}
	var result Result
	err := p.call(ctx, func(ctx context.Context, obj T) (err error) {
		result, err = p.handler.Reconcile(ctx, obj)
		return err
	})
	return result, err
}

func (p *pass[T]) needsFinalizer() bool {
	return p.handler.Finalize != nil && !terminating(p.stored) && !p.carriesFinalizer(p.stored) && p.manages(p.stored)
}

func (p *pass[T]) finalize(ctx context.Context) error {
	if p.carriesFinalizer(p.stored) {
		if err := p.call(ctx, p.handler.Finalize); err != nil {
			return err
		}
		if err := p.removeFinalizer(ctx, p.handler.FinalizerName); err != nil {
			return err
		}
	}
	if done, err := p.tearDown(ctx, p.stored); !done || !p.hasDependents(p.stored) {
		return err
	}
	return p.removeFinalizer(ctx, p.Dependents.FinalizerName())
}

// call gives a copy of the object to one of the handler's funcs, and stores the status that it set.
func (p *pass[T]) call(ctx context.Context, f func(context.Context, T) error) error {
	obj := p.copyOf(p.stored)
	unfollowed := p.followReferences(ctx, obj)
	failure := f(ctx, obj)
	err := p.saveStatus(ctx, obj)
	if unfollowed != nil {
		err = errors.Join(err, unfollowed)
	}
	switch {
	case err == nil:
		return failure
	case failure == nil:
		return err
	default:
		return errors.Join(failure, err)
	}
}

// refresh reads the object from the API server. One that only has its name is not ours to touch.
func (p *pass[T]) refresh(ctx context.Context) error {
	live, err := p.read(ctx, p.req)
	if err != nil {
		return err
	}
	if live.GetUID() != p.stored.GetUID() {
		return errGone
	}
	p.stored = live
	return nil
}
