package engine

import (
	"cmp"
	"context"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// write is the part of Apply that comes after every check.
func (p *Pass) write(ctx context.Context, hooks *runs, mayPrune bool) error {
	steps := p.runner(ownerAlive)
	writer := p.newWaves(steps, hooks)
	pace := writer.pacer
	defer func() { p.Rollout, p.RolloutInput = pace.state, pace.input }()

	change, err := p.beginPacing(ctx, writer)
	if err != nil {
		return err
	}
	// Kinds are recorded first, so that no crash leaves an object that a later pass would not look for.
	if err := p.save(ctx); err != nil {
		return err
	}
	if p.mode == LookAhead {
		return p.lookAhead(ctx, writer)
	}

	var scaled, pruned error
	written := writer.write(ctx)
	if change == specScaled && pace.state == RolloutQueued {
		scaled = p.followScale(ctx, steps)
	}
	if written && mayPrune {
		pruned = p.pruneLeftovers(ctx, steps, pace)
	}
	paced := pace.end(ctx, writer.reloads.stale())
	// Results are recorded before the objects that show them are let go.
	if err := terminal.Join(scaled, paced, p.save(ctx)); err != nil {
		return terminal.Join(pruned, err)
	}
	return cmp.Or(hooks.retire(ctx, steps), pruned, ctx.Err())
}

// beginPacing finds the restarts that nobody has asked for by editing the owner, and gives them to the pacer.
func (p *Pass) beginPacing(ctx context.Context, writer waves) (specChange, error) {
	stored := &p.inventory.Record
	if p.engine.config.Pacing.Limit == 0 || !p.members.hasWorkloads() {
		stored.Generation, stored.SpecSum = 0, 0
		return specUnchanged, writer.pacer.begin(ctx, nil)
	}
	change, err := p.specChange(ctx)
	if err != nil {
		return change, err
	}
	var restarts []restart
	if change != specEdited {
		f := forecaster{
			engine: p.engine, memory: p.memory, members: &p.members, reloads: writer.reloads, trials: p.trials,
		}
		if restarts, err = f.restarts(ctx, stored.Queued); err != nil {
			return change, err
		}
	}
	// A new build may sum the same spec differently, since it may decode other fields of the owner.
	if stored.Generation == 0 || change == specUnchanged && len(restarts) > 0 {
		if err := p.recordSpec(); err != nil {
			return change, err
		}
	}
	return change, writer.pacer.begin(ctx, restarts)
}

// pruneLeftovers ends the writing of a set whose waves have all had their turn.
func (p *Pass) pruneLeftovers(ctx context.Context, steps *runner, pace *pacer) error {
	mayPrune, err := pace.beforePruning(ctx)
	if !mayPrune {
		return err
	}
	err = p.pruner(steps, ownership.CascadeDelete).prune(ctx)
	recorded := p.inventory.Record.Generation
	if recorded != 0 && recorded != decide.SpecGeneration(p.memory.Set.Owner.ID, p.owner) {
		return terminal.Join(err, p.recordSpec())
	}
	return err
}
