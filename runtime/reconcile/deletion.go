package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// A deletion is what is left to do for an object that is no longer in the watch.
type deletion[T client.Object] struct {
	// report says that the deletion handler is to be called.
	report bool
	// unfinalized is the object's last state, if it was live then and had one of the loop's finalizers.
	// The server looks for finalizers only as a delete begins, and so does not see a finalizer
	// that is stored while the delete is under way.
	unfinalized *T
}

// longestDelete is twice the server's time limit for a request. A finalizer that is
// older was there before any delete that is still under way.
const longestDelete = 2 * time.Minute

func (r *reconciler[T]) handleDeleted(ctx context.Context, req Request, gone *deletion[T]) error {
	done, err := r.cleanUp(ctx, req, gone)
	if done || terminal.Is(err) {
		r.store.clearDeletion(req, gone)
		r.forget(req)
	}
	return err
}

// forget drops all that is kept in memory for an object that is gone.
func (r *reconciler[T]) forget(req Request) {
	r.statusBackoff.forget(req)
	r.finalizerBackoff.forget(req)
	r.sharing.Forget(req.NamespacedName)
	r.memories.Forget(req.NamespacedName)
	for _, reference := range r.references {
		reference.setTargets(req, nil)
	}
	for _, applier := range r.finalizers.registered() {
		if applier.Forget != nil {
			applier.Forget(req.NamespacedName)
		}
	}
}

// cleanUp does nothing for an object that has only left a filtered cache.
func (r *reconciler[T]) cleanUp(ctx context.Context, req Request, gone *deletion[T]) (done bool, err error) {
	if !gone.report && gone.unfinalized == nil {
		return true, nil
	}
	if _, err := r.getLive(ctx, req); !errors.Is(err, errGone) {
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
	if r.handler.Finalize != nil && r.finalizers.hasHandlers(last) {
		obj := r.copyOf(last)
		obj.SetDeletionTimestamp(new(metav1.Now()))
		if err := r.handler.Finalize(ctx, obj); err != nil {
			return false, err
		}
	}
	done = true
	for _, applier := range r.finalizers.registered() {
		finished, failure := tearDown(ctx, r.copyOf(last), applier)
		done = done && finished
		err = terminal.Join(err, failure)
	}
	return done, err
}

// tearDown has one applier remove the dependents of owner, if owner has that applier's finalizer.
func tearDown(ctx context.Context, owner client.Object, applier pass.Applier) (done bool, err error) {
	if !slices.ContainsFunc(owner.GetFinalizers(), oneOf(applier.Finalizers)) {
		return true, nil
	}
	done, err = applier.Teardown(ctx, owner)
	if err != nil {
		return false, fmt.Errorf("tearing down dependents: %w", err)
	}
	return done, nil
}
