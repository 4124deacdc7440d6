package engine

import (
	"context"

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
	switch {
	case extent == PreDeleteHooks && (p.owner.GetDeletionTimestamp() == nil || stored.DeleteHooks != record.Due):
		return nil
	case p.owner.GetDeletionTimestamp() == nil:
		if good, err := p.findMembers(ctx, true); !good {
			return err
		}
		return p.empty(ctx)
	case len(stored.Kinds)+len(p.engine.config.Declared) == 0 && stored.DeleteHooks != record.Due:
		return nil
	}
	cascade, present, err := p.inventory.Cascade(ctx, p.engine.config.Previous)
	if !present {
		return err
	}
	skip, _ := object.Switch(p.owner.GetAnnotations(), wellknown.SkipDeleteHooksAnnotation)
	if stored.DeleteHooks == record.Due && p.engine.HasDeleteHooks() && !skip && cascade == ownership.CascadeDelete {
		return deleteHooks{p, extent}.tearDown(ctx)
	}
	if extent == PreDeleteHooks {
		return nil
	}
	if good, err := p.observeForTeardown(ctx); !good {
		return err
	}
	return p.pruner(p.runner(ownerConfirmed), cascade).remove(ctx, p.members.candidates)
}

// observeForTeardown lists once. From then on the watches know every member, since nobody adds to the set.
func (p *Pass) observeForTeardown(ctx context.Context) (good bool, err error) {
	good, err = p.findMembers(ctx, !p.memory.Listed)
	p.memory.Listed = p.memory.Listed || good
	return good, err
}

// Emptied reports whether TearDown has nothing left to do within its extent. Objects that it has deleted may still be going.
func (p *Pass) Emptied() bool { return !p.unfinished }
