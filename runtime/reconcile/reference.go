package reconcile

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/tracked"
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
// It is for objects that the handler does not get with [Read], which needs no
// declaration and less memory. The kind's metadata is watched in the manager's cache.
// Read the metadata from there, or the object with the manager's API reader: either has
// the change by the time of the pass, which a cache of whole objects may not.
func RefersTo[T client.Object](target client.Object, keys func(T) []client.ObjectKey) Reference {
	return Reference{target: target, keys: keys}
}

// A reference is a Reference whose types have been checked.
type reference[T client.Object] struct {
	kind schema.GroupVersionKind
	keys func(T) []client.ObjectKey
}

func checkReferences[T client.Object](c cluster.Cluster, references []Reference) ([]reference[T], error) {
	checked := make([]reference[T], len(references))
	for i, given := range references {
		keys, _ := given.keys.(func(T) []client.ObjectKey)
		if keys == nil || given.target == nil {
			return nil, fmt.Errorf("entry %d of Options.References: want RefersTo with an object and a %T", i, keys)
		}
		kind, err := servedKind(c, given.target)
		if err != nil {
			return nil, fmt.Errorf("entry %d of Options.References: %w", i, err)
		}
		checked[i] = reference[T]{kind, keys}
	}
	return checked, nil
}

// source takes its events from c and not from the tracker's watch. That may be ahead of c,
// and a handler that read from c would then miss the change for good.
func (r reference[T]) source(c cache.Cache, tracker *tracked.Tracker) source.Source {
	target := &metav1.PartialObjectMetadata{}
	target.SetGroupVersionKind(r.kind)
	referrers := func(_ context.Context, changed client.Object) (requests []Request) {
		for _, owner := range tracker.OwnersOf(r.kind, client.ObjectKeyFromObject(changed)) {
			requests = append(requests, Request{NamespacedName: owner})
		}
		return requests
	}
	return Watch[client.Object](c, target, handler.EnqueueRequestsFromMapFunc(referrers), predicate.ResourceVersionChangedPredicate{})
}

// followReferences makes inputs of the objects that obj names. It runs before the
// handler, so that no change after the handler's own read can be missed.
func (p *pass[T]) followReferences(obj T) error {
	var failures []error
	for _, reference := range p.loop.references {
		for _, key := range reference.keys(obj) {
			failures = append(failures, p.reads.Refer(reference.kind, key))
		}
	}
	return terminal.Join(failures...)
}
