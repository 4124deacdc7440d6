package engine

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/inventory"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Apply makes the cluster hold objects, and no other object of the set. It returns the
// errors that concern no single object.
func (p *Pass) Apply(ctx context.Context, objects []client.Object) (err error) {
	if p.owner.GetDeletionTimestamp() != nil {
		return inventory.ErrDeleted
	}
	if p.paused() {
		return p.Protect(ctx)
	}
	alone, err := p.checkCall(ctx)
	if err != nil {
		return err
	}
	given := desired.Take(objects)
	p.repeated = p.engine.repeatsIdlePass(ctx, p.memory, p.owner, given)
	if p.repeated {
		log.FromContext(ctx).V(1).Info("Nothing has changed since the last pass")
		p.idle = p.memory.Idle
		return nil
	}
	err = p.converge(ctx, given, alone)
	err = p.protect(ctx, err)
	if err == nil && alone {
		p.idle = p.asIdle(ctx, given)
	}
	return err
}

// converge checks the given objects and writes them.
func (p *Pass) converge(ctx context.Context, given desired.Given, mayPrune bool) error {
	if good, err := p.build(ctx, given); !good {
		return err
	}
	if good, err := p.findMembers(ctx, false); !good {
		return err
	}
	sustains := func(it *item) bool { return decide.Sustains(it.entry) }
	if len(p.members.candidates) > 0 && !slices.ContainsFunc(p.members.desired, sustains) {
		return terminal.Mark(decide.ErrEmptySet)
	}
	hooks := runs{owner: p.owner, members: &p.members, record: &p.inventory.Record}
	if err := hooks.prepare(p.memory.Set, p.inventory.Erased); err != nil {
		return terminal.Mark(err)
	}
	p.ensureInputKey()
	p.inventory.Record.DeleteHooks = deleteHooksDue(&p.engine.config, p.memory.Set.Name, p.members.desired)
	return p.write(ctx, &hooks, mayPrune)
}

// checkCall catches mistakes in calling Apply. alone is false while another loop might apply the set too.
// A dry run prunes nothing and needs no waking, so it may be made from anywhere.
func (p *Pass) checkCall(ctx context.Context) (alone bool, err error) {
	if p.mode != Write {
		return true, nil
	}
	alone, err = checkAlone(ctx, &p.memory.Set)
	return alone, cmp.Or(checkCaller(ctx, p.engine.tracker, p.memory), err)
}

func (p *Pass) paused() bool {
	p.Paused, p.Unclear = object.Switch(p.owner.GetAnnotations(), wellknown.PausedAnnotation)
	return p.Paused
}

// build gives the pass its desired items. It finds every bad object, before any write.
func (p *Pass) build(ctx context.Context, given desired.Given) (good bool, err error) {
	kinds := &resolver{ctx: ctx, engine: p.engine, owner: p.memory.Set.Owner.ID, recorded: p.inventory.Record.Kinds}
	memo, alive := p.memory.Memo, p.owner.GetDeletionTimestamp() == nil
	if !alive {
		memo = desired.Memo{} // It has the hooks in their other phases.
	}
	set, err := p.engine.builder.Build(p.memory.Set, p.owner, given, memo, kinds, p.knownOfTeardown(ctx))
	p.inventory.Record.LeavesData = p.inventory.Record.LeavesData || set.KeepsIrreplaceable
	p.members, good = newMembers(set)
	if alive {
		p.memory.Memo = set.Memo
	}
	return good && err == nil, err
}
