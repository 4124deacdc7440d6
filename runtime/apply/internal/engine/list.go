package engine

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// resources returns the resources in which the set may have members: one for each kind
// among its desired objects, in its record, or declared by its controller.
func (o observer) resources(ctx context.Context) ([]*discovery.Resource, error) {
	resources := make([]*discovery.Resource, 0, len(o.record.Kinds))
	for _, it := range o.members.desired {
		unserved := it.resource == nil || it.entry.Served == desired.ServedSoon
		if unserved || slices.ContainsFunc(resources, it.resource.Equal) {
			continue
		}
		if err := o.engine.kinds.checkOptions(ctx, it.resource); err != nil {
			return nil, err
		}
		resources = append(resources, it.resource)
	}
	has := func(kind schema.GroupKind) bool {
		return slices.ContainsFunc(resources, func(of *discovery.Resource) bool { return of.GroupKind() == kind })
	}
	for _, kind := range o.record.Kinds {
		if has(kind) {
			continue
		}
		served, err := o.engine.target.Kinds.Resource(ctx, kind.WithVersion(""))
		if err != nil {
			return nil, err
		}
		if served != nil {
			resources = append(resources, served)
		}
	}
	declared, err := o.engine.kinds.declaredResources(ctx)
	for _, of := range declared {
		if !has(of.GroupKind()) {
			resources = append(resources, of)
		}
	}
	if err != nil && o.needsEveryKind() {
		return nil, err
	}
	return resources, ctx.Err()
}

// needsEveryKind reports whether a pass must fail if it cannot search a declared kind that the set is not known
// to use. Another pass finds such leftovers when their watch recovers, but no pass follows a set's removal.
func (o observer) needsEveryKind() bool { return o.removing && len(o.record.Kinds) == 0 }

// list asks the server about all resources at once, which after a restart also starts their watches together.
func (o observer) list(
	ctx context.Context, resources []*discovery.Resource, set *ownership.Set, fresh bool,
) ([]listing, error) {
	listings := make([]listing, len(resources))
	if !fresh && o.engine.target.Watches(resources) { // Reading a watch takes less time than starting a goroutine.
		for i, of := range resources {
			listings[i] = o.listOne(ctx, of, set, fresh)
		}
	} else {
		var requests errgroup.Group
		requests.SetLimit(parallelRequests)
		for i, of := range resources {
			requests.Go(func() error {
				listings[i] = o.listOne(ctx, of, set, fresh)
				return nil
			})
		}
		_ = requests.Wait() // The first error in time would differ from pass to pass, and the owner's status with it.
	}
	if failed := slices.IndexFunc(listings, func(l listing) bool { return l.err != nil }); failed >= 0 {
		return nil, listings[failed].err
	}
	return listings, ctx.Err()
}

// listOne keeps the outage of a kind from stopping the sets that never used the kind.
func (o observer) listOne(ctx context.Context, of *discovery.Resource, set *ownership.Set, fresh bool) listing {
	recorded := slices.Contains(o.record.Kinds, of.GroupKind())
	used := recorded || slices.ContainsFunc(o.members.desired, func(it *item) bool { return it.isOf(of.GroupKind()) })
	query := target.Query{
		Resource: of, Set: set, Uses: o.usesNamespace,
		Fresh: fresh && recorded, OnlyWatched: !used && len(o.record.Kinds) > 0,
	}
	objects, err := o.engine.target.Labelled(ctx, query)
	if !used && !o.needsEveryKind() {
		err = nil
	}
	return listing{of, objects, err}
}

func (o observer) usesNamespace(namespace string) bool {
	for id, seen := range o.memory.Objects {
		if id.Namespace == namespace && !seen.Gone {
			return true
		}
	}
	isThere := func(it *item) bool { return it.entry.ID.Namespace == namespace }
	return namespace == o.memory.Set.Owner.Namespace || slices.ContainsFunc(o.members.desired, isThere)
}
