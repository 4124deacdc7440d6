package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
)

// retire lets go of the objects of runs whose result is on record.
func (r *runs) retire(ctx context.Context, steps *runner) error {
	if len(r.record.Runs) == 0 {
		return nil
	}
	var unfinished [len(object.RunPhases)]bool
	for _, it := range r.members.desired {
		unfinished[it.rank.Phase] = unfinished[it.rank.Phase] || it.holds() != decide.HoldNothing
	}
	next := func(it *item, live *unstructured.Unstructured) decide.Step {
		return decide.Retire(steps.memory.Set, it.summary(), *it.run, live, !unfinished[it.rank.Phase])
	}
	var retiring []*item
	for _, it := range r.members.desired {
		if it.run == nil || !it.run.Finished() || it.uid() == "" || !decide.MayRetire(it.entry.Summary) {
			continue
		}
		if err := r.members.open(it); err != nil {
			return err
		}
		if !next(it, it.work.live).Final() {
			retiring = append(retiring, it)
		}
	}
	for _, e := range steps.followUp(ctx, retiring, next) {
		outcome := &report.Outcome{ID: e.item.entry.ID, Hook: e.item.phase, Err: e.err}
		switch {
		case e.sentAny(decide.Deleted):
			outcome.Action = report.Deleted
		case e.err != nil:
			outcome.Action = report.Refused
		default:
			continue
		}
		r.members.retired = append(r.members.retired, outcome)
	}
	return nil
}
