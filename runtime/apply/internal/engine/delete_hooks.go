package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// deleteHooksDue returns Due for a set whose owner must wait for delete hooks, and otherwise nothing.
func deleteHooksDue(config *Config, setName string, items []*item) record.Stage {
	if config.DeleteHooks == nil || setName != "" {
		return ""
	}
	runsAtTeardown := func(it *item) bool { return it.entry.Policy.RunsAtTeardown() }
	if config.DeleteHooksInSet && !slices.ContainsFunc(items, runsAtTeardown) {
		return ""
	}
	return record.Due
}

// tearDownWithHooks runs the delete hooks, and removes the members between the two phases.
// The hooks' own objects go in a later pass, which finds on record that they are done.
func (p *Pass) tearDownWithHooks(ctx context.Context, extent Extent) error {
	p.unfinished = true
	done, err := p.runDeleteHooks(ctx, extent)
	stage := record.Done
	if !done {
		failed := slices.DeleteFunc(slices.Clone(p.members.desired), func(it *item) bool { return it.failure == nil })
		if err == nil && len(failed) == 0 {
			return nil
		}
		if !p.cannotEverRun(ctx, failed) {
			return terminal.Join(err, waitsForHooks(failed))
		}
		stage = p.skipDeleteHooks(ctx, failed)
	}
	p.inventory.Record.DeleteHooks, p.unfinished = stage, extent != PreDeleteHooks
	if err := p.inventory.Save(ctx, false); err != nil {
		return err // The loop tries again, with backoff.
	}
	p.effects.wakeAfter(tracker.Unfinished, 0)
	return nil
}

// runDeleteHooks reports whether no hook is left to run.
func (p *Pass) runDeleteHooks(ctx context.Context, extent Extent) (done bool, err error) {
	objects, err := p.engine.config.DeleteHooks(ctx, p.owner)
	if err != nil {
		return false, fmt.Errorf("get the delete hooks: %w", err)
	}
	if good, err := p.build(ctx, desired.Take(objects)); !good {
		return false, err
	}
	if good, err := p.observeForTeardown(ctx); !good {
		return false, err
	}
	if err := p.save(ctx); err != nil {
		return false, err
	}
	steps, all := p.runner(ownerConfirmed), p.members.desired
	hooks := p.newWaves(steps, &runs{owner: p.owner, members: &p.members, record: &p.inventory.Record})
	run := func(items []*item) (succeeded bool, err error) {
		hold := hooks.inOrder(ctx, items)
		if err := p.save(ctx); err != nil {
			return false, err
		}
		return hold == decide.HoldNothing, hooks.runs.retire(ctx, steps)
	}
	post := slices.IndexFunc(all, func(it *item) bool { return it.rank.In(object.PostDelete) })
	if post < 0 {
		return run(all)
	}
	succeeded, err := run(all[:post])
	if !succeeded || err != nil || extent == PreDeleteHooks {
		p.unfinished = !succeeded
		return false, err
	}
	outlasts := func(it *item) bool { return it.entry.Policy.OutlastsPostDelete() }
	between := slices.DeleteFunc(slices.Clone(p.members.candidates), outlasts)
	err = p.pruner(steps, ownership.CascadeDelete).remove(ctx, between)
	if err != nil || extent == Members || slices.ContainsFunc(between, (*item).exists) {
		return false, err
	}
	return run(all[post:])
}
