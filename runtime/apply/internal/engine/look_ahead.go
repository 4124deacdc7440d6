package engine

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
)

// lookAhead plans a set as the coming passes would write it, if it had its place among the
// rollouts, every hook succeeded and every wave became healthy. It ends at the first failure.
func (p *Pass) lookAhead(ctx context.Context, writer waves) error {
	for it := range p.members.workloads {
		it.unpaced = false // The plan also looks past the wait for a workload that has recovered.
	}
	writer.pacer, writer.steps.owner = &pacer{}, ownerAssumed
	ahead := lookAhead{waves: writer, record: &p.inventory.Record}
	ordinary, _ := p.members.splitAtFailureHooks()
	hold := ahead.throughWaves(ctx, ordinary)
	if !writer.finish(ctx, hold) {
		return ctx.Err()
	}
	ahead.reloadLateInputs(ctx)
	for _, it := range p.members.candidates {
		it.outcome.Step = ahead.step
	}
	return p.pruner(writer.steps, ownership.CascadeDelete).remove(ctx, p.members.candidates)
}

// A lookAhead goes through waves without waiting.
type lookAhead struct {
	waves  waves
	record *record.Record
	// step counts the waits that it has skipped.
	step int
}

// throughWaves returns HoldNextTier if an item has failed, and otherwise HoldNothing.
func (l *lookAhead) throughWaves(ctx context.Context, items []*item) decide.Hold {
	defer explainWait(items)
	var hold decide.Hold
	var previous decide.Rank
	for wave := range groups(items, decide.Rank.SameWave) {
		if !mayStart(hold, previous, wave) {
			l.step++
		}
		hold, previous = decide.HoldNothing, wave[0].rank
		for tier := range groups(wave, sameTier) {
			l.waves.writeTier(ctx, tier)
			for _, it := range tier {
				l.assumeSuccess(it)
			}
			hold = max(hold, strongestHold(tier))
			if hold == decide.HoldNextTier {
				return hold
			}
		}
	}
	if hold == decide.HoldPruning {
		l.step++
	}
	return decide.HoldNothing
}

// assumeSuccess gives an item that has had its turn the state that later waves will find.
func (l *lookAhead) assumeSuccess(it *item) {
	it.outcome.Step = l.step
	switch {
	case it.entry.Served == desired.ServedSoon && it.entry.Applied():
		it.conclude(decide.Pending, report.Created, "")
	case it.failure != nil && l.step > 0 && l.mayPassLater(it):
		message := "it cannot be checked before the earlier steps: " + it.failure.Error()
		it.conclude(decide.Pending, report.Waiting, message)
		it.failure, it.outcome.Err = nil, nil
	case it.run != nil && it.run.State == record.Started:
		run := *it.run
		run.State = record.Succeeded
		l.record.SetRun(it.runKey(), run)
	}
}

// mayPassLater reports whether an item's dry run may have failed only for want of what an earlier step
// writes: a namespace, the server of a webhook, or a new schema for its kind.
func (l *lookAhead) mayPassLater(it *item) bool {
	if it.resource != nil {
		definition := l.waves.members.byID[definitionOf(it.resource)]
		if definition != nil && definition.written {
			return true
		}
	}
	return apierrors.IsNotFound(it.failure) || refusal.WebhookUnreachable(it.failure)
}

// reloadLateInputs adds the restarts that follow when an input is written after a workload that reads it.
func (l *lookAhead) reloadLateInputs(ctx context.Context) {
	for _, it := range l.waves.reloads.stale() {
		first := it.outcome
		it.outcome = report.Outcome{ID: first.ID, Step: l.step}
		l.waves.writeTier(ctx, []*item{it})
		second := it.outcome
		it.outcome = first
		l.waves.members.retired = append(l.waves.members.retired, &second)
	}
}
