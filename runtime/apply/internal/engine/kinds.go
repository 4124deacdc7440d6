package engine

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// kinds holds what an engine's configuration says about kinds.
type kinds struct {
	discovery *discovery.Kinds
	declared  []schema.GroupVersionKind
	// unserved marks the declared kinds that were asked for in vain. Once a set has objects
	// of one, its record names the kind.
	unserved []atomic.Bool
	// configured has the option that names each kind, if that could be a built-in one.
	configured map[schema.GroupKind]string
}

func newKinds(served *discovery.Kinds, config Config) kinds {
	k := kinds{
		discovery: served, declared: config.Declared,
		unserved: make([]atomic.Bool, len(config.Declared)), configured: map[schema.GroupKind]string{},
	}
	for option, named := range map[string]iter.Seq[schema.GroupKind]{
		"Health":      maps.Keys(config.Health),
		"Updaters":    maps.Keys(config.Updaters),
		"WatchStatus": slices.Values(config.WatchStatus),
	} {
		for kind := range named {
			// Any other group may belong to a definition which is not installed.
			if object.BuiltIn(kind.Group) || len(validation.IsDNS1123Subdomain(kind.Group)) > 0 {
				k.configured[kind] = option
			}
		}
	}
	return k
}

// declaredResources returns the resources that it could find, and the first failure to find one.
func (k *kinds) declaredResources(ctx context.Context) (resources []*discovery.Resource, failure error) {
	for i, kind := range k.declared {
		if k.unserved[i].Load() {
			continue
		}
		served, err := k.discovery.Resource(ctx, kind)
		switch {
		case err != nil:
			failure = cmp.Or(failure, err)
		case served == nil:
			k.unserved[i].Store(true)
		default:
			resources = append(resources, served)
		}
	}
	return resources, failure
}

// checkOptions finds an option that is meant for the kind of used, but names it under a group that has no such kind.
func (k *kinds) checkOptions(ctx context.Context, used *discovery.Resource) error {
	for kind, option := range k.configured {
		if !strings.EqualFold(kind.Kind, used.Kind) || kind == used.GroupKind() {
			continue
		}
		var served *discovery.Resource
		if !strings.Contains(kind.Group, "/") {
			var err error
			if served, err = k.discovery.Resource(ctx, kind.WithVersion("")); err != nil {
				return err
			}
		}
		if served == nil {
			return terminal.Mark(fmt.Errorf("apply.Options.%s names the kind %q in the group %q, which has none: "+
				"write {Group: %q, Kind: %q}", option, kind.Kind, kind.Group, used.Group, used.Kind))
		}
	}
	return nil
}

// A resolver answers the desired set's questions about kinds, during one pass.
type resolver struct {
	ctx      context.Context //nolint:containedctx // It lives for one call of Build.
	engine   *Engine
	owner    object.ID
	recorded []schema.GroupKind
	// missing keeps a thousand objects of one missing kind from asking a thousand times.
	missing map[schema.GroupVersionKind]error
}

func (r *resolver) find(kind schema.GroupVersionKind) (*discovery.Resource, error) {
	if err, asked := r.missing[kind]; asked {
		return nil, err
	}
	served, err := r.engine.kinds.discovery.Resource(r.ctx, kind)
	if served == nil {
		r.noteMissing(kind, err)
	}
	return served, err
}

func (r *resolver) noteMissing(kind schema.GroupVersionKind, err error) {
	if r.missing == nil {
		r.missing = map[schema.GroupVersionKind]error{}
	}
	r.missing[kind] = err
}

func (r *resolver) Resolve(kind schema.GroupVersionKind, policy *object.Policy) (*discovery.Resource, error) {
	if policy.Skipped() || policy.Optional && r.engine.tracker.Awaits(kind, r.owner) {
		return nil, nil
	}
	served, err := r.find(kind)
	if served != nil || err != nil || !policy.Optional {
		return served, err
	}
	if err := r.engine.tracker.Await(r.engine.kinds.discovery, kind, r.owner); err != nil {
		r.noteMissing(kind, fmt.Errorf("its kind is not served, "+
			"and waiting for it needs list and watch on customresourcedefinitions: %w", err))
	}
	return nil, r.missing[kind]
}

func (r *resolver) Existing(kind schema.GroupKind) (*discovery.Resource, error) {
	if slices.Contains(r.recorded, kind) {
		return r.find(kind.WithVersion(""))
	}
	declared, err := r.engine.kinds.declaredResources(r.ctx)
	if i := slices.IndexFunc(declared, func(of *discovery.Resource) bool { return of.GroupKind() == kind }); i >= 0 {
		return declared[i], nil
	}
	return nil, err
}
