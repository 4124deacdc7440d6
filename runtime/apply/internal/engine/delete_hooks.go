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
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// deleteHooksDue returns Due for a set whose owner must wait for delete hooks, and otherwise nothing.
func deleteHooksDue(config *Config, setName string, items []*item) record.Stage {
	if config.DeleteHooks == nil || setName != "" {
		return ""
	}
	if config.DeleteHooksInSet && !slices.ContainsFunc(items, func(it *item) bool { return it.entry.Policy.RunsAtTeardown() }) {
		return ""
	}
	return record.Due
}

// deleteHooks is the teardown of a set that has some.
type deleteHooks struct {
	pass   *Pass
	extent Extent
}

// tearDown runs the delete hooks, and removes the members between the two phases.
// The hooks' own objects go in a later pass, which finds on record that they are done.
func (d deleteHooks) tearDown(ctx context.Context) error {
	p := d.pass
	done, err := d.run(ctx)
	failed := slices.IndexFunc(p.members.desired, func(it *item) bool { return it.failure != nil })
	if !done && (err != nil || failed >= 0) {
		cause := err
		if failed >= 0 {
			cause = p.members.desired[failed].failure
		}
		if done = d.namespaceTerminates(ctx, cause); !done {
			return terminal.Join(err, waitsForHooks(cause))
		}
		// A namespace that is being deleted takes no Events either, so this may be all that is said.
		log.FromContext(ctx).Info("Skipping the delete hooks, since their namespace is being deleted")
		p.effects.warn("HooksSkipped", "the delete hooks are skipped, since their namespace is being deleted")
		p.members, p.observed = members{}, time.Time{}
	}
	if !done {
		return nil
	}
	p.inventory.Record.DeleteHooks, p.unfinished = record.Done, d.extent != PreDeleteHooks
	defer p.effects.wakeAfter(tracker.Unfinished, 0)
	return p.inventory.Save(ctx, false)
}

// run reports whether no hook is left to run.
func (d deleteHooks) run(ctx context.Context) (done bool, err error) {
	p := d.pass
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
	if succeeded, err := run(all[:post]); !succeeded || err != nil || d.extent == PreDeleteHooks {
		p.unfinished = !succeeded
		return false, err
	}
	between := slices.DeleteFunc(slices.Clone(p.members.candidates), func(it *item) bool { return it.entry.Policy.First })
	if err := p.pruner(steps, ownership.CascadeDelete).remove(ctx, between); err != nil || d.extent == Members || slices.ContainsFunc(between, (*item).exists) {
		return false, err
	}
	return run(all[post:])
}

// namespaceTerminates reports whether no hook can run any more, as the failure cause or the owner's namespace shows.
func (d deleteHooks) namespaceTerminates(ctx context.Context, cause error) bool {
	if apierrors.HasStatusCause(cause, corev1.NamespaceTerminatingCause) {
		return true
	}
	namespace := d.pass.memory.Set.Owner.Namespace
	return namespace != "" && d.pass.engine.owners.NamespaceTerminates(ctx, namespace)
}

// waitsForHooks says why an owner waits. It is terminal if cause is.
func waitsForHooks(cause error) error {
	err := fmt.Errorf("the owner waits for its delete hooks; to skip them, set its annotation %s to true", wellknown.SkipDeleteHooksAnnotation)
	if terminal.Is(cause) {
		return terminal.Mark(err)
	}
	return err
}
