package reconcile

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/retry"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/sharing"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/workers"
)

// watchLagLimit is how long a pass waits for the watch to show the loop's last
// write before it spends a request on the object.
const watchLagLimit = time.Second

// A reconciler is one run of a Loop.
type reconciler[T client.Object] struct {
	Options
	handler    Handler[T]
	filter     predicate.Predicate
	kind       schema.GroupVersionKind
	newObject  func() T
	references []*reference[T]

	store      *store[T]
	finalizers *finalizers
	inputs     *inputs.Watcher
	memories   pass.Memories
	sharing    *sharing.Loop
	workers    *workers.Pool
	// These slow down the writes that another writer keeps undoing.
	statusBackoff, finalizerBackoff backoff

	// queue is set when the sources start, and running by the first pass, which follows the last of them.
	queue   atomic.Pointer[queue]
	running atomic.Bool
}

// Reconcile runs one pass.
func (r *reconciler[T]) Reconcile(ctx context.Context, req Request) (Result, error) {
	r.running.Store(true)
	slot := r.workers.Acquire()
	defer slot.Release()
	r.store.beginPass(req)
	defer func() {
		if r.store.endPass(req) {
			r.wake(req.NamespacedName)
		}
	}()
	first := r.store.get(ctx, req, watchLagLimit)
	p := &objectPass[T]{loop: r, req: req, stored: first.object, first: first}
	scope, endInputs := r.newScope(p, slot)
	defer endInputs()

	result, err := p.run(pass.With(ctx, scope))
	mayHaveAppliers := r.Dependents != nil || len(r.Sources) > 0
	if first.present && mayHaveAppliers {
		r.sharing.EndPass(first.object, err == nil)
	}
	if delay, ok := retry.Delay(err); ok {
		return Result{RequeueAfter: delay}, nil
	}
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, errGone), errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return Result{}, nil
	default:
		return Result{Priority: result.Priority}, terminal.ForController(err)
	}
}

// newScope returns the scope of a pass, and the func that ends its reads.
func (r *reconciler[T]) newScope(p *objectPass[T], slot *workers.Slot) (scope *pass.Scope, endInputs func()) {
	scope = &pass.Scope{Cluster: r.Cluster, Loop: p}
	reads := inputs.Pass{Owner: p.req.NamespacedName, YieldWorker: slot.Yield}
	if owner := p.first.object; p.first.present {
		scope.Memory = r.memories.Of(p.req.NamespacedName, owner.GetUID())
		reads.UID, reads.Generation = owner.GetUID(), owner.GetGeneration()
		reads.Dependents = r.dependentsOf(owner)
	}
	scope.Inputs, endInputs = r.inputs.Begin(reads)
	return scope, endInputs
}

func (r *reconciler[T]) dependentsOf(owner T) inputs.Dependents {
	var views []inputs.Dependents
	for _, applier := range r.finalizers.registered() {
		if applier.Dependents != nil {
			views = append(views, applier.Dependents(owner))
		}
	}
	return inputs.JoinDependents(views...)
}

// wake queues a pass. Before the loop has started it does nothing, since every object gets one then.
func (r *reconciler[T]) wake(key client.ObjectKey) { r.wakeAfter(key, 0) }

func (r *reconciler[T]) wakeAfter(key client.ObjectKey, delay time.Duration) {
	if q := r.queue.Load(); q != nil {
		(*q).AddAfter(Request{NamespacedName: key}, delay)
	}
}

// mayApply reports whether the loop is expected to give obj to the applier that has
// the finalizer. Until its sources have started, any of them may turn out to be that applier's.
func (r *reconciler[T]) mayApply(obj client.Object, finalizer string) bool {
	return (r.finalizers.isAppliers(finalizer) || len(r.Sources) > 0 && !r.running.Load()) &&
		r.filter.Create(event.CreateEvent{Object: obj})
}

func (r *reconciler[T]) copyOf(stored T) T {
	obj := stored.DeepCopyObject().(T)
	obj.GetObjectKind().SetGroupVersionKind(r.kind)
	return obj
}

// getLive gets an object from the API server. It decodes the object itself, since the client
// would hang on an excessive quantity.
func (r *reconciler[T]) getLive(ctx context.Context, req Request) (T, error) {
	obj, untyped := r.newObject(), &unstructured.Unstructured{}
	untyped.SetGroupVersionKind(r.kind)
	err := r.Cluster.GetAPIReader().Get(ctx, req.NamespacedName, untyped)
	if apierrors.IsNotFound(err) {
		return obj, errGone
	}
	if err == nil {
		err = convert.Into(untyped, obj)
	}
	if err != nil {
		return obj, fmt.Errorf("reading the %s: %w", r.kind.Kind, err)
	}
	return obj, nil
}
