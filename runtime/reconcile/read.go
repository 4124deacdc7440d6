package reconcile

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/tracked"
)

// ErrOutsidePass is what [Read] returns if its context does not come from a loop.
var ErrOutsidePass = errors.New("reconcile.Read needs the context that a loop gave to its handler")

// Read gets an object into obj, and makes it an input of the object being
// reconciled: that is woken when the input appears, changes or goes, until a pass
// no longer reads it. ctx must come from a loop's call to a handler. obj may be
// typed, or unstructured with its kind set.
//
// A key without a namespace means that of the object being reconciled. If there is
// no such object, the error names it and satisfies apierrors.IsNotFound; there is no
// need to retry. Like a cache, Read may lag a change for a moment. If the kind is not
// served, the error satisfies meta.IsNoMatchError, and its arrival wakes the object too,
// given the rights to list and watch CustomResourceDefinitions.
//
// The kind is watched in the namespaces of the manager's cache, as names and
// versions only. Content is fetched once for each version and kept only while some
// object reads it. So an idle pass sends no request, and the data of Secrets that
// nobody reads is not kept. It needs the rights to get, list and watch the kind.
func Read(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	reader, ok := tracked.ReaderFrom(ctx)
	if !ok {
		return ErrOutsidePass
	}
	return reader.Read(ctx, key, obj)
}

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
// declaration. The two share one watch, which RefersTo opens before the first pass.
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

// followReferences makes inputs of the objects that obj names. It runs before the
// handler, so that no change after the handler's own read can be missed.
func (p *pass[T]) followReferences(ctx context.Context, obj T) error {
	var failures []error
	for _, reference := range p.loop.references {
		for _, key := range reference.keys(obj) {
			failures = append(failures, p.reads.Refer(ctx, reference.kind, key))
		}
	}
	return terminal.Join(failures...)
}
