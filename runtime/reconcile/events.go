package reconcile

import (
	"context"
	"slices"
	"strings"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/versions"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/status"
)

type queue = workqueue.TypedRateLimitingInterface[Request]

// events puts every event of the loop's own kind in the store, and queues a pass for those that need one.
func (r *reconciler[T]) events() handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			if r.store.update(ctx, e.Object.(T), "", r.filter.Create(e) || terminating(e.Object)) {
				addCreated(q, e.Object)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			wanted := r.filter.Update(e) || r.overridesPredicates(e.ObjectOld, e.ObjectNew)
			if r.store.update(ctx, e.ObjectNew.(T), e.ObjectOld.GetResourceVersion(), wanted) {
				q.Add(requestFor(e.ObjectNew))
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) {
			gone := deletion[T]{report: r.filter.Delete(e) && r.handler.Deletion != nil && r.manages(e.Object)}
			if !e.DeleteStateUnknown && !terminating(e.Object) && r.finalizers.hasAny(e.Object) {
				gone.unfinalized = new(e.Object.(T))
			}
			// The pass runs in any case, to drop what the loop knows about the object.
			if r.store.delete(ctx, requestFor(e.Object), gone) {
				q.Add(requestFor(e.Object))
			}
		},
	}
}

// addCreated queues an object that the loop sees for the first time. The objects of the first list get a low
// priority, which is right for all but those that somebody has edited or deleted while the operator was down.
func addCreated(q queue, obj client.Object) {
	prioritized, hasPriorities := q.(priorityqueue.PriorityQueue[Request])
	if hasPriorities && (terminating(obj) || status.IsBehind(obj)) {
		prioritized.AddWithOpts(priorityqueue.AddOpts{Priority: new(0)}, requestFor(obj))
		return
	}
	q.Add(requestFor(obj))
}

// overridesPredicates reports whether an update needs a pass whatever the predicates say of it.
func (r *reconciler[T]) overridesPredicates(before, after client.Object) bool {
	if terminating(after) || r.finalizers.anyLost(before, after) || r.finalizers.recordLost(before, after) {
		return true
	}
	// A new list can show another object under the name or, after etcd is restored, an
	// earlier state. Neither need change the generation, and nor does a pause. A predicate
	// that would accept the object if it were new must not hide these updates.
	replaced := after.GetUID() != before.GetUID()
	restored := versions.Older(after.GetResourceVersion(), before.GetResourceVersion())
	pauseChanged := !slices.Equal(pauseValues(before), pauseValues(after))
	return (replaced || restored || pauseChanged) && r.filter.Create(event.CreateEvent{Object: after})
}

func (r *reconciler[T]) manages(obj client.Object) bool {
	return r.Manages == nil || r.Manages(obj)
}

func terminating(obj client.Object) bool { return obj.GetDeletionTimestamp() != nil }

func requestFor(obj client.Object) Request {
	return Request{NamespacedName: client.ObjectKeyFromObject(obj)}
}

// pauseValues returns the values of the pause annotation, whose key counts in any letter case.
func pauseValues(obj client.Object) (values []string) {
	for key, value := range obj.GetAnnotations() {
		if strings.EqualFold(key, wellknown.PausedAnnotation) {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}
