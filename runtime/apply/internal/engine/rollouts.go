package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/rollout"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
)

// A Rollout is how a set stands among the paced rollouts. Package apply documents each.
type Rollout string

// The states of a rollout.
const (
	RolloutStarting Rollout = "Starting"
	RolloutQueued   Rollout = "Queued"
	RolloutUnderWay Rollout = "UnderWay"
)

// pacing takes and frees a set's place among the paced rollouts.
type pacing struct {
	*runner
	reloads *reloads
	dryRun  bool
	state   Rollout
	// restarting are the healthy workloads whose pods the pass would restart.
	restarting []*item
}

// begin finds out whether the set needs a place, and takes one if it can, before anything else is written.
func (p *pacing) begin(ctx context.Context, generation int64) error {
	stored := &p.inventory.Record
	workloads := false
	for _, it := range p.members.desired {
		if it.snapshot.Rollout() != "" {
			p.state = RolloutUnderWay
		}
		if p.engine.config.MaxRollouts == 0 || !decide.IsPaced(it.resource) || !it.entry.Applied() || it.entry.Summary.WrittenOnce() {
			continue
		}
		if workloads = true; stored.Generation != 0 && stored.Generation != generation {
			continue // The owner's own spec has changed.
		}
		restarts, err := p.restarts(ctx, it)
		if err != nil {
			return fmt.Errorf("%s: %w", it.entry.ID, err)
		}
		if restarts {
			p.restarting = append(p.restarting, it)
		}
	}
	if stored.Generation = cmp.Or(stored.Generation, generation); !workloads {
		stored.Generation = 0
	}
	if len(p.restarting) == 0 {
		return nil
	}
	if p.state == "" {
		admitted, err := p.admit(ctx)
		if p.state = RolloutStarting; !admitted {
			p.state = RolloutQueued
			p.rememberQueued()
			return err
		}
	}
	return p.mark(ctx, p.restarting, true)
}

func (p *pacing) rememberQueued() {
	if p.dryRun {
		return
	}
	p.memory.Queued = nil
	for _, it := range p.restarting {
		p.memory.Queued = append(p.memory.Queued, it.entry.ID)
	}
}

// isPaced reports whether a restart of a live workload needs a place. That of one which was unhealthy
// before does not. One that is queued stays so: otherwise any evicted pod would let a bad release in.
func (p *pacing) isPaced(it *item) bool {
	return it.seen.Health.State == health.Healthy || it.snapshot.Rollout() != "" || slices.Contains(p.memory.Queued, it.entry.ID)
}

// restarts reports whether the pass would restart the pods of a workload, and needs a place for that.
func (p *pacing) restarts(ctx context.Context, it *item) (bool, error) {
	if it.snapshot == nil || it.seen == nil || !p.isPaced(it) {
		return false, nil
	}
	if !it.reloads() {
		return p.disturbs(ctx, it)
	}
	if err := p.reloads.refresh(ctx, it); err != nil {
		return false, err
	}
	for _, id := range it.entry.Summary.Pods.Inputs {
		if input := p.members.byID[id]; input != nil && input.entry.Applied() && input.phase == "" {
			if disturbs, err := p.disturbs(ctx, input); disturbs || err != nil {
				return disturbs, err
			}
		}
	}
	return p.disturbs(ctx, it)
}

// disturbs has the server say, in dry runs, whether an item's new content would reach running pods.
func (p *pacing) disturbs(ctx context.Context, it *item) (bool, error) {
	if isNew, err := p.hasNewContent(it); !isNew {
		return false, err
	}
	fingerprint := it.work.want.Fingerprint
	if p.memory.Disturbing[it.entry.ID] == fingerprint { // A queued owner's passes are idle ones.
		return true, nil
	}
	trial := &item{entry: it.entry, resource: it.resource, state: &state{
		snapshot: it.snapshot, seen: it.seen, work: &work{want: it.work.want, live: it.work.live},
	}}
	dry := &runner{engine: p.engine, memory: p.memory, members: p.members, executor: p.engine.target.DryRun(), effects: noEffects{}, owner: ownerConfirmed}
	recreates := false
	dry.each(ctx, []*item{trial}, func(_ *item, o decide.Object) decide.Step {
		step := decide.Next(o)
		if recreates = step.Kind == decide.Recreate; recreates {
			return decide.Step{Kind: decide.None}
		}
		return step
	})
	// A change that fails now might pass a moment later, so it too needs a place.
	if trial.progress == decide.Done && !recreates && !decide.Disturbs(it.work.live, trial.work.live) {
		return false, nil
	}
	if !p.dryRun {
		p.memory.Disturbing = with(p.memory.Disturbing, it.entry.ID, fingerprint)
	}
	return true, ctx.Err()
}

// hasNewContent reports whether an item's live object is to be changed, and not just repaired.
func (p *pacing) hasNewContent(it *item) (bool, error) {
	if it.upToDate || it.snapshot == nil {
		return false, nil
	}
	if err := p.members.open(it); err != nil {
		return false, err
	}
	return decide.IsNewContent(p.engine.checker.Check(it.work.want, it.work.live, it.seen.BaselineFor(it.resource, it.uid()))), nil
}

func (p *pacing) admit(ctx context.Context) (bool, error) {
	if p.engine.config.ListOnce { // It shows what each owner would do in its turn.
		return true, nil
	}
	var unwatched []string
	for i, kind := range decide.PacedKinds {
		if declared := p.engine.config.Declared; p.engine.unlistable[i].Load() || len(declared) > 0 && !slices.Contains(declared, kind) {
			continue
		}
		served, err := p.engine.target.Served(ctx, kind)
		if err != nil {
			return false, err
		}
		owners, err := p.engine.target.UnwatchedRollouts(ctx, served)
		if apierrors.IsForbidden(err) { // Then no set has one of this kind.
			p.engine.unlistable[i].Store(true)
		} else if err != nil {
			return false, err
		}
		unwatched = append(unwatched, owners...)
	}
	if p.dryRun {
		return p.engine.rollouts.HasRoom(p.memory.Set, unwatched), nil
	}
	p.memory.InRolloutQueue = true
	return p.engine.rollouts.Admit(p.memory.Set, unwatched), nil
}

// mark puts the rollout label on workloads, or takes it off. That is bookkeeping, so it has no outcome.
func (p *pacing) mark(ctx context.Context, workloads []*item, rolling bool) error {
	if p.dryRun {
		return nil
	}
	var seconds []*item
	for _, it := range workloads {
		if (it.snapshot.Rollout() != "") != rolling || !rolling {
			seconds = append(seconds, it)
		}
	}
	next := func(_ *item, live *unstructured.Unstructured) decide.Step {
		return decide.MarkRollout(p.memory.Set, live, rolling)
	}
	for _, e := range p.followUp(ctx, seconds, next) {
		if !e.settled() {
			return fmt.Errorf("%s: mark its rollout: %w", e.item.entry.ID, cmp.Or(e.err, ctx.Err(), context.DeadlineExceeded))
		}
	}
	return nil
}

// holdsBack reports whether an item has to wait for the set's place, and if so concludes it. Repairs go on.
func (p *pacing) holdsBack(it *item) (bool, error) {
	const message = "its owner's rollout is queued"
	if p.state != RolloutQueued {
		return false, nil
	}
	if it.phase != "" {
		if it.run.State == "" {
			it.conclude(decide.Pending, report.Waiting, message)
		}
		return it.run.State == "", nil
	}
	isNew, err := p.hasNewContent(it)
	if isNew {
		it.conclude(decide.Skipped, report.Waiting, message)
	}
	return isNew, err
}

// end frees the set's place once its pods have restarted and are healthy.
func (p *pacing) end(ctx context.Context) error {
	if p.dryRun || p.state == RolloutQueued {
		return nil
	}
	var holding []*item
	finished, visible := true, true
	for _, it := range p.members.desired {
		restarting := slices.Contains(p.restarting, it)
		if it.seen == nil || it.seen.Last.Rollout() == "" && !restarting {
			continue
		}
		holding, visible = append(holding, it), visible && it.exists() && it.seen.Health.State != health.Terminating
		if it.entry.Applied() && (restarting && it.progress != decide.Done || !it.seen.UpToDate || it.seen.Health.State != health.Healthy) {
			finished = false
		}
	}
	var err error
	if finished && visible && len(holding) > 0 {
		if err = p.mark(ctx, holding, false); err == nil {
			p.state = ""
		}
	}
	switch {
	case !visible: // A workload is being recreated, and its label with it.
		p.memory.InRolloutQueue = true
		p.engine.rollouts.Reserve(p.memory.Set)
	case p.memory.InRolloutQueue || finished && len(holding) > 0:
		p.memory.InRolloutQueue, p.memory.Disturbing, p.memory.Queued = false, nil, nil
		p.engine.rollouts.Leave(p.memory.Set)
	}
	return err
}

// watchObserver passes what the watches see to the tracker, and tells the rollout queue of places that others free.
type watchObserver struct {
	*tracker.Tracker
	rollouts *rollout.Queue
}

func (w watchObserver) Changed(change target.Change) {
	w.Tracker.Changed(change)
	if change.Before.Rollout() != change.After.Rollout() {
		go w.rollouts.Advance()
	}
}
