package reconcile

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// An objectPass is one pass of the loop over one name.
type objectPass[T client.Object] struct {
	loop *reconciler[T]
	req  Request
	// stored is the object as last seen on the server, if it exists. It may be the informer's, so it is never changed.
	stored T
	// first is the state that the pass began with. Unlike stored, any goroutine may read it.
	first snapshot[T]
}

func (p *objectPass[T]) run(ctx context.Context) (Result, error) {
	switch gone := p.first.deletion; {
	case !p.first.present && gone == nil:
		return Result{}, nil
	case !p.first.present:
		return Result{}, p.loop.handleDeleted(ctx, p.req, gone)
	case gone != nil: // The name is in use again.
		p.loop.store.clearDeletion(p.req, gone)
	}
	if p.first.stale {
		if err := p.refresh(ctx); err != nil {
			return Result{}, err
		}
		if p.stored.GetResourceVersion() == p.first.object.GetResourceVersion() {
			p.loop.store.clearWrites(p.req)
		}
	}
	if err := p.ensureFinalizer(ctx); err != nil {
		return Result{}, err
	}
	// Storing the finalizer may have brought a later version to light.
	if terminating(p.stored) {
		p.tellAppliers(ctx)
		return Result{}, p.finalize(ctx)
	}
	if !p.loop.manages(p.stored) {
		return Result{}, nil
	}
	defer p.tellAppliers(ctx)
	var result Result
	err := p.call(ctx, func(ctx context.Context, obj T) (err error) {
		result, err = p.loop.handler.Reconcile(ctx, obj)
		return err
	})
	return result, err
}

// tellAppliers lets each applier see to an owner that the handler may not have given to it.
func (p *objectPass[T]) tellAppliers(ctx context.Context) {
	for _, applier := range p.loop.finalizers.registered() {
		if applier.Reconciled != nil {
			applier.Reconciled(ctx, p.stored)
		}
	}
}

// finalize calls the handler first. The appliers that follow do not wait for each other.
func (p *objectPass[T]) finalize(ctx context.Context) error {
	finalizers := p.loop.finalizers
	if finalize := p.loop.handler.Finalize; finalize != nil && finalizers.hasHandlers(p.stored) {
		if err := p.call(ctx, finalize); err != nil {
			return err
		}
	}
	if err := p.removeFinalizers(ctx, finalizers.isHandlers); err != nil {
		return err
	}
	var failures error
	for _, applier := range finalizers.registered() {
		var done bool
		err := p.call(ctx, func(ctx context.Context, owner T) (err error) {
			done, err = tearDown(ctx, owner, applier)
			return err
		})
		if done {
			err = p.removeFinalizers(ctx, oneOf(applier.Finalizers))
		}
		failures = terminal.Join(failures, err)
	}
	return failures
}

// call gives a copy of the object to one of the handler's funcs, and stores the status that it set.
func (p *objectPass[T]) call(ctx context.Context, f func(context.Context, T) error) error {
	obj := p.loop.copyOf(p.stored)
	// References come before the handler, so that no change after the handler's own read can be missed.
	for _, reference := range p.loop.references {
		reference.follow(obj)
	}
	failure := f(ctx, obj)
	return terminal.Join(failure, p.saveStatus(ctx, obj))
}

// refresh reads the object from the API server. A new object of the same name is not this pass's to touch.
func (p *objectPass[T]) refresh(ctx context.Context) error {
	live, err := p.loop.getLive(ctx, p.req)
	if err != nil {
		return err
	}
	if live.GetUID() != p.stored.GetUID() {
		return errGone
	}
	p.stored = live
	return nil
}

// Wrote implements pass.Loop.
func (p *objectPass[T]) Wrote(write pass.Write) {
	if p.first.present && write.UID == p.first.object.GetUID() && write.From != write.To {
		p.loop.store.addWrite(p.req, write)
	}
}

// Applies implements pass.Loop.
func (p *objectPass[T]) Applies(finalizer, set string) pass.Sharing {
	if !p.first.present {
		return pass.Sharing{}
	}
	return p.loop.sharing.Applies(p.first.object, finalizer, set)
}
