package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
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

// noteDeleteHooks records whether the set needs its owner to wait for delete hooks.
func (p *Pass) noteDeleteHooks() {
	config := &p.engine.config
	p.inventory.Record.DeleteHooks = ""
	if config.DeleteHooks == nil || p.memory.Set.Name != "" {
		return
	}
	if !config.DeleteHooksInSet || slices.ContainsFunc(p.members.desired, func(it *item) bool { return it.entry.Policy.RunsAtTeardown() }) {
		p.inventory.Record.DeleteHooks = record.Due
	}
}

// TearDown is Delete for an owner that is terminating or gone.
func (p *Pass) TearDown(ctx context.Context, extent Extent) error {
	stored := &p.inventory.Record
	switch {
	case extent == PreDeleteHooks && (p.owner.GetDeletionTimestamp() == nil || stored.DeleteHooks != record.Due):
		return nil
	case p.owner.GetDeletionTimestamp() == nil:
		if good, err := p.observe(ctx, true); !good {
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
	skip, _ := object.Switch(p.owner.GetAnnotations(), object.SkipDeleteHooksAnnotation)
	if stored.DeleteHooks == record.Due && p.engine.HasDeleteHooks() && !skip && cascade == ownership.CascadeDelete {
		return p.tearDownWithHooks(ctx, extent)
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
	good, err = p.observe(ctx, !p.memory.Listed)
	p.memory.Listed = p.memory.Listed || good && !p.dryRun
	return good, err
}

// tearDownWithHooks runs the delete hooks, and removes the members between the two phases.
// The hooks' own objects go in a later pass, which finds on record that they are done.
func (p *Pass) tearDownWithHooks(ctx context.Context, extent Extent) error {
	done, err := p.runDeleteHooks(ctx, extent)
	failed := slices.IndexFunc(p.members.desired, func(it *item) bool { return it.failure != nil })
	if !done && (err != nil || failed >= 0) {
		cause := err
		if failed >= 0 {
			cause = p.members.desired[failed].failure
		}
		if done = p.namespaceTerminates(ctx, cause); !done {
			return terminal.Join(err, waitsForHooks(cause))
		}
		// A namespace that is being deleted takes no Events either, so this may be all that is said.
		log.FromContext(ctx).Info("Skipping the delete hooks, since their namespace is being deleted")
		p.engine.reporter.Event(p.memory.Set.Owner, corev1.EventTypeWarning, "HooksSkipped", "the delete hooks are skipped, since their namespace is being deleted")
		p.members, p.observed = members{}, time.Time{}
	}
	if !done {
		return nil
	}
	p.inventory.Record.DeleteHooks, p.unfinished = record.Done, extent != PreDeleteHooks
	if !p.dryRun {
		defer p.engine.tracker.WakeAfter(p.memory.Set.Owner.ID, 0)
	}
	return p.inventory.Save(ctx, false)
}

// runDeleteHooks reports whether no hook is left to run.
func (p *Pass) runDeleteHooks(ctx context.Context, extent Extent) (done bool, err error) {
	p.unfinished = true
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
	hooks := waves{&pacing{reloads: &reloads{runner: steps}}, &runs{owner: p.owner, members: &p.members, record: &p.inventory.Record}}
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
	if succeeded, err := run(all[:post]); !succeeded || err != nil || extent == PreDeleteHooks {
		p.unfinished = !succeeded
		return false, err
	}
	between := slices.DeleteFunc(slices.Clone(p.members.candidates), func(it *item) bool { return it.entry.Policy.First })
	if err := p.pruner(steps, ownership.CascadeDelete).remove(ctx, between); err != nil || extent == Members || slices.ContainsFunc(between, (*item).exists) {
		return false, err
	}
	return run(all[post:])
}

// namespaceTerminates reports whether no hook can run any more, as the failure cause or the owner's namespace shows.
func (p *Pass) namespaceTerminates(ctx context.Context, cause error) bool {
	if apierrors.HasStatusCause(cause, corev1.NamespaceTerminatingCause) {
		return true
	}
	namespace := p.memory.Set.Owner.Namespace
	return namespace != "" && p.engine.owners.NamespaceTerminates(ctx, namespace)
}

// waitsForHooks says why an owner waits. It is terminal if cause is.
func waitsForHooks(cause error) error {
	err := fmt.Errorf("the owner waits for its delete hooks; to skip them, set its annotation %s to true", object.SkipDeleteHooksAnnotation)
	if terminal.Is(cause) {
		return terminal.Mark(err)
	}
	return err
}

// Emptied reports whether TearDown has nothing left to do within its extent. Objects that it has deleted may still be going.
func (p *Pass) Emptied() bool { return !p.unfinished }
