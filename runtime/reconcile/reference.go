package reconcile

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// A Reference says which objects of another kind a loop's objects name.
type Reference struct {
	target client.Object
	// keys is a func(T) []client.ObjectKey. Options are not generic, so Run checks T.
	keys any
}

// RefersTo wakes an object when one that it names, of target's kind, is created,
// changed or deleted. A key without a namespace means the object's own.
//
// Only metadata is watched, so no Secret's data is cached. Read the named object
// with the manager's API reader: its client would start a cache of whole objects.
func RefersTo[T client.Object](target client.Object, keys func(T) []client.ObjectKey) Reference {
	return Reference{target: target, keys: keys}
}

// referrers is the reverse index of one Reference. An object is entered before its
// handler runs, so no change after the handler's read can be missed.
type referrers[T client.Object] struct {
	kind       schema.GroupVersionKind
	namespaced bool
	keys       func(T) []client.ObjectKey

	mu       sync.Mutex
	targets  map[Request][]client.ObjectKey
	byTarget map[client.ObjectKey]sets.Set[Request]
}

func bindReferences[T client.Object](c cluster.Cluster, references []Reference) ([]*referrers[T], error) {
	bound := make([]*referrers[T], len(references))
	for i, reference := range references {
		keys, _ := reference.keys.(func(T) []client.ObjectKey)
		if keys == nil || reference.target == nil {
			return nil, fmt.Errorf("entry %d of Options.References: want RefersTo with an object and a %T", i, keys)
		}
		kind, namespaced, err := resolve(c, reference.target)
		if err != nil {
			return nil, fmt.Errorf("entry %d of Options.References: %w", i, err)
		}
		bound[i] = &referrers[T]{
			kind: kind, namespaced: namespaced, keys: keys,
			targets:  map[Request][]client.ObjectKey{},
			byTarget: map[client.ObjectKey]sets.Set[Request]{},
		}
	}
	return bound, nil
}

func (r *referrers[T]) source(c cache.Cache) source.Source {
	target := &metav1.PartialObjectMetadata{}
	target.SetGroupVersionKind(r.kind)
	return Watch[client.Object](c, target, handler.EnqueueRequestsFromMapFunc(r.of), predicate.ResourceVersionChangedPredicate{})
}

func (r *referrers[T]) of(_ context.Context, target client.Object) []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byTarget[client.ObjectKeyFromObject(target)].UnsortedList()
}

// enter records what obj names now.
func (r *referrers[T]) enter(obj T) {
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
	r.set(requestFor(obj), targets)
}

func (r *referrers[T]) set(req Request, targets []client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, target := range r.targets[req] {
		if r.byTarget[target].Delete(req).Len() == 0 {
			delete(r.byTarget, target)
		}
	}
	delete(r.targets, req)
	for _, target := range targets {
		if r.byTarget[target] == nil {
			r.byTarget[target] = sets.New[Request]()
		}
		r.byTarget[target].Insert(req)
		r.targets[req] = targets
	}
}
