package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// A departure is what is left to do for an object that is no longer in the watch.
type departure[T client.Object] struct {
	// report says that the deletion handler is to hear of it.
	report bool
	// unfinalized is its last state, if that was live and had a finalizer of the loop's.
	// The server looks for finalizers only as a delete begins, and so passes over one
	// that is stored while the delete is under way.
	unfinalized *T
}

// longestDelete is twice the server's time limit for a request. No delete has overtaken an older finalizer.
const longestDelete = 2 * time.Minute

// A forgetter is a source of dependents that keeps something for each owner, as an applier's does.
type forgetter interface {
	Forget(owner client.ObjectKey)
}

// seeOff deals with a departure, which may be nil.
func (r *reconciler[T]) seeOff(ctx context.Context, req Request, gone *departure[T]) error {
	if gone == nil {
		return nil
	}
	done, err := r.cleanUp(ctx, req, gone)
	if done || terminal.Is(err) {
		r.view.settle(req, gone)
		if r.remembering != nil {
			r.remembering.Forget(req.NamespacedName)
		}
	}
	return err
}

// cleanUp does nothing for an object that has only left a filtered cache.
func (r *reconciler[T]) cleanUp(ctx context.Context, req Request, gone *departure[T]) (done bool, err error) {
	if !gone.report && gone.unfinalized == nil {
		return true, nil
	}
	if _, err := r.read(ctx, req); !errors.Is(err, errGone) {
		return err == nil, err
	}
	if gone.unfinalized != nil {
		if done, err := r.finalizeLate(ctx, *gone.unfinalized); !done {
			return false, err
		}
	}
	if gone.report {
		err = r.handler.Deletion(ctx, req)
	}
	return err == nil, err
}

func (r *reconciler[T]) finalizeLate(ctx context.Context, last T) (done bool, err error) {
	if r.carriesFinalizer(last) {
		obj := r.copyOf(last)
		obj.SetDeletionTimestamp(new(metav1.Now()))
		if err := r.handler.Finalize(ctx, obj); err != nil {
			return false, err
		}
	}
	return r.tearDown(ctx, last)
}

func (r *reconciler[T]) tearDown(ctx context.Context, owner T) (done bool, err error) {
	if !r.hasDependents(owner) {
		return true, nil
	}
	if done, err = r.Dependents.Teardown(ctx, r.copyOf(owner)); err != nil {
		return false, fmt.Errorf("tearing down dependents: %w", err)
	}
	return done, nil
}
