package engine

import (
	"context"
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// An Extent says how far a teardown may go. An owner's other sets are removed between
// the PreDelete and the PostDelete hooks of its default set.
type Extent int

// The extents.
const (
	PreDeleteHooks Extent = iota
	Members
	Whole
)

// HasDeleteHooks reports whether the teardown of a default set can have hooks.
func (e *Engine) HasDeleteHooks() bool { return e.config.DeleteHooks != nil }

// TearDown is Delete for an owner that is terminating or gone.
func (p *Pass) TearDown(ctx context.Context, extent Extent) error {
	stored := &p.inventory.Record
	terminating := p.owner.GetDeletionTimestamp() != nil
	switch {
	case extent == PreDeleteHooks && (!terminating || stored.DeleteHooks != record.Due):
		return nil
	case !terminating:
		return p.tearDownLate(ctx)
	case len(stored.Kinds)+len(p.engine.config.Declared) == 0 && stored.DeleteHooks != record.Due:
		return nil
	}
	cascade, present, err := p.inventory.Cascade(ctx, p.engine.config.Previous)
	if !present {
		return err
	}
	skip, _ := object.Switch(p.owner.GetAnnotations(), wellknown.SkipDeleteHooksAnnotation)
	mayRunHooks := p.engine.HasDeleteHooks() && !skip && cascade == ownership.CascadeDelete
	if mayRunHooks && stored.DeleteHooks == record.Due {
		return p.tearDownWithHooks(ctx, extent)
	}
	if extent == PreDeleteHooks {
		return nil
	}
	if good, err := p.observeForTeardown(ctx); !good {
		return err
	}
	p.inferDeleteHooks(p.decodedMembers())
	if mayRunHooks && stored.DeleteHooks == record.Due {
		return p.tearDownWithHooks(ctx, extent)
	}
	return p.removeMembers(ctx, cascade)
}

// removeMembers removes the members of a terminating owner that has no hook left to run.
func (p *Pass) removeMembers(ctx context.Context, cascade ownership.Cascade) error {
	remover := p.pruner(p.runner(ownerConfirmed), cascade)
	if p.inventory.MissedPreDelete() {
		remover.unsaved = p.unsavedMembers(ctx)
	}
	return remover.remove(ctx, p.members.candidates)
}

// tearDownLate removes the members of an owner that went before its finalizer could hold it.
func (p *Pass) tearDownLate(ctx context.Context) error {
	if good, err := p.findMembers(ctx, true); !good {
		return err
	}
	awaitsPreDelete := func(it *item) bool {
		return object.NeededBy(it.work.live) == object.NeededByDeleteHooks && !it.entry.Policy.OutlastsPostDelete()
	}
	remover := p.pruner(p.runner(ownerAliveOrGone), ownership.CascadeDelete)
	if slices.ContainsFunc(p.members.candidates, awaitsPreDelete) {
		remover.unsaved = p.unsavedMembers(ctx)
	}
	return p.empty(ctx, remover)
}

// observeForTeardown lists once. From then on the watches know every member, since nobody adds to the set.
func (p *Pass) observeForTeardown(ctx context.Context) (good bool, err error) {
	good, err = p.findMembers(ctx, !p.memory.Listed)
	p.memory.Listed = p.memory.Listed || good
	return good, err
}

// Emptied reports whether TearDown has nothing left to do within its extent. Objects that it has deleted may
// still be going.
func (p *Pass) Emptied() bool { return !p.unfinished }
