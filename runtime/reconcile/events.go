package reconcile

import (
	"context"
	"slices"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

type queue = workqueue.TypedRateLimitingInterface[Request]

// events feeds every event of the loop's own kind to the view, with a way to wake
// the loop if the event passes filter.
func (r *reconciler[T]) events(filter predicate.Predicate) handler.EventHandler {
	waker := func(q queue, obj client.Object, passes bool) func() {
		if waitsForUs := terminating(obj) && r.holds(obj); !passes && !waitsForUs {
			return func() {}
		}
		req := requestFor(obj)
		return func() { q.Add(req) }
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			r.view.arrived(ctx, e.Object.(T), "", waker(q, e.Object, filter.Create(e)))
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			r.view.arrived(ctx, e.ObjectNew.(T), e.ObjectOld.GetResourceVersion(), waker(q, e.ObjectNew, filter.Update(e)))
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) {
			gone := departure[T]{report: filter.Delete(e) && r.handler.Deletion != nil && r.manages(e.Object)}
			if !e.DeleteStateUnknown && !terminating(e.Object) && r.holds(e.Object) {
				gone.unfinalized = new(e.Object.(T))
			}
			// The pass runs in any case, to drop what the loop knows about the object.
			r.view.left(ctx, requestFor(e.Object), gone, waker(q, e.Object, true))
		},
	}
}

// holds reports whether obj has a finalizer that the loop removes.
func (r *reconciler[T]) holds(obj client.Object) bool {
	return r.carriesFinalizer(obj) || r.hasDependents(obj)
}

func (r *reconciler[T]) carriesFinalizer(obj client.Object) bool {
	return r.handler.Finalize != nil && slices.Contains(obj.GetFinalizers(), r.handler.FinalizerName)
}

func (r *reconciler[T]) hasDependents(obj client.Object) bool {
	return r.Dependents != nil && slices.Contains(obj.GetFinalizers(), r.Dependents.FinalizerName())
}

func (r *reconciler[T]) manages(obj client.Object) bool {
	return r.Manages == nil || r.Manages(obj)
}

func terminating(obj client.Object) bool { return obj.GetDeletionTimestamp() != nil }

func requestFor(obj client.Object) Request {
	return Request{NamespacedName: client.ObjectKeyFromObject(obj)}
}
