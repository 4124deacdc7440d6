package reconcile

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/primary"
)

// A Reference says which objects of another kind a loop's objects name.
type Reference struct {
	target client.Object
	// keys is a func(T) []client.ObjectKey. Options are not generic, so Run checks T.
	keys any
}

// RefersTo wakes an object when an object that it names, of target's kind, is created,
// changed or deleted. A key without a namespace means the object's own.
//
// It is for objects that the handler does not get with [Read], which needs no
// declaration and less memory. The kind's metadata is watched in the manager's cache.
// Read the metadata from there, or the object with the manager's API reader: either has
// the change by the time of the pass, which a cache of whole objects may not.
func RefersTo[T client.Object](target client.Object, keys func(T) []client.ObjectKey) Reference {
	return Reference{target: target, keys: keys}
}

// A reference is a Reference whose types have been checked, with an index of who names what.
type reference[T client.Object] struct {
	kind       schema.GroupVersionKind
	namespaced bool
	keys       func(T) []client.ObjectKey

	mu        sync.Mutex
	targets   map[Request][]client.ObjectKey
	referrers map[client.ObjectKey]sets.Set[Request]
}

func checkReferences[T client.Object](c cluster.Cluster, references []Reference) ([]*reference[T], error) {
	checked := make([]*reference[T], len(references))
	for i, given := range references {
		var err error
		checked[i], err = checkReference[T](c, given)
		if err != nil {
			return nil, fmt.Errorf("entry %d of Options.References: %w", i, err)
		}
	}
	return checked, nil
}

func checkReference[T client.Object](c cluster.Cluster, given Reference) (*reference[T], error) {
	keys, _ := given.keys.(func(T) []client.ObjectKey)
	if keys == nil || given.target == nil {
		return nil, fmt.Errorf("want RefersTo with an object and a %T", keys)
	}
	kind, err := servedKind(c, given.target)
	if err != nil {
		return nil, err
	}
	namespaced, err := apiutil.IsGVKNamespaced(kind, c.GetRESTMapper())
	return &reference[T]{
		kind: kind, namespaced: namespaced, keys: keys,
		targets: map[Request][]client.ObjectKey{}, referrers: map[client.ObjectKey]sets.Set[Request]{},
	}, err
}

// source takes its events from the cache of c. A watch of our own may be ahead of
// the cache, and a handler that read from the cache would then miss the change for good.
func (r *reference[T]) source(c cluster.Cluster) source.Source {
	newTarget := func() *metav1.PartialObjectMetadata {
		target := &metav1.PartialObjectMetadata{}
		target.SetGroupVersionKind(r.kind)
		return target
	}
	wake := handler.EnqueueRequestsFromMapFunc(r.referrersOf)
	events := handler.Funcs{
		CreateFunc: wake.Create,
		DeleteFunc: wake.Delete,
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			if e.ObjectOld.GetResourceVersion() != e.ObjectNew.GetResourceVersion() {
				wake.Update(ctx, e, q)
			}
		},
	}
	return &primary.Source[*metav1.PartialObjectMetadata]{
		Cluster: c, Kind: r.kind, NewObject: newTarget, Events: events,
	}
}

func (r *reference[T]) referrersOf(ctx context.Context, changed client.Object) []Request {
	key := client.ObjectKeyFromObject(changed)
	r.mu.Lock()
	requests := r.referrers[key].UnsortedList()
	r.mu.Unlock()
	for _, req := range requests {
		inputs.LogWakeUp(ctx, req.NamespacedName, r.kind.Kind+" "+key.String(), "changed")
	}
	return requests
}

// follow notes the objects that obj names now.
func (r *reference[T]) follow(obj T) {
	var targets []client.ObjectKey
	for _, key := range r.keys(obj) {
		switch {
		case !r.namespaced:
			key.Namespace = ""
		case key.Namespace == "":
			key.Namespace = obj.GetNamespace()
		}
		targets = append(targets, key)
	}
	r.setTargets(requestFor(obj), targets)
}

func (r *reference[T]) setTargets(referrer Request, targets []client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range r.targets[referrer] {
		r.referrers[key].Delete(referrer)
		if r.referrers[key].Len() == 0 {
			delete(r.referrers, key)
		}
	}
	delete(r.targets, referrer)
	for _, key := range targets {
		if r.referrers[key] == nil {
			r.referrers[key] = sets.New[Request]()
		}
		r.referrers[key].Insert(referrer)
		r.targets[referrer] = append(r.targets[referrer], key)
	}
}
