package engine

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// runs keeps the record of the objects that run once: hooks, and Jobs that the cluster cleans up.
type runs struct {
	owner   client.Object
	members *members
	record  *record.Record
	// failure identifies what the SyncFail hooks run for.
	failure string
	// occasions has, for each phase, the due runs that its support hooks serve.
	occasions map[object.Phase][]string
}

// manyRuns is the number from which the record may outgrow an owner's annotations.
const manyRuns = 100

// prepare checks that the runs will fit in the record. If that was erased, it restores what the cluster shows of them.
func (r *runs) prepare(set ownership.Set, erased bool) error {
	count := 0
	for _, summary := range r.members.applied {
		if summary.RunsOnce() {
			count++
		}
	}
	if count > 0 && erased {
		r.infer()
	}
	if count <= len(r.record.Runs) || count < manyRuns {
		return nil
	}
	var keys []string
	for _, summary := range r.members.applied {
		if summary.RunsOnce() {
			keys = append(keys, summary.ID.Key())
		}
	}
	return r.record.CheckSize(set, r.owner, keys)
}

// infer records success for each hook that left no object, if the ordinary objects which
// wait for it are all up to date. They could not be, had it not succeeded.
func (r *runs) infer() {
	proven := false
	waves := slices.Collect(groups(r.members.desired, decide.Rank.SameWave))
	for _, wave := range slices.Backward(waves) {
		for _, it := range wave {
			if proven && it.entry.Applied() && it.entry.Policy.Hook != "" && it.snapshot == nil {
				run := r.due(it)
				run.State = record.Succeeded
				r.record.SetRun(it.entry.ID.Key(), run)
			}
		}
		for _, it := range wave {
			if it.entry.Applied() && it.entry.Policy.Hook == "" {
				if !it.upToDate {
					return
				}
				proven = proven || !it.entry.Policy.CreateOnly // That is up to date whatever it holds.
			}
		}
	}
}

// due returns the run that an item needs.
func (r *runs) due(it *item) record.Run {
	summary := it.summary()
	occasions := []string{""}
	if it.rank.In(object.SyncFail) {
		occasions[0] = r.failure
	}
	if phase := summary.Policy.Hook; phase != "" && decide.IsSupportHook(summary) {
		occasions = slices.Sorted(slices.Values(append(occasions, r.servedIn(phase)...)))
	}
	return decide.DueRun(r.owner, summary, r.record.Runs[summary.ID.Key()], occasions...)
}

func (r *runs) servedIn(phase object.Phase) []string {
	ids, known := r.occasions[phase]
	if !known {
		for _, it := range r.members.desired {
			if it.entry.Applied() && it.entry.Policy.Hook == phase && !decide.IsSupportHook(it.entry.Summary) {
				ids = append(ids, r.due(it).ID)
			}
		}
		r.occasions = with(r.occasions, phase, ids)
	}
	return ids
}

// settle gives an item its due run, and reports whether that needs no step.
func (r *runs) settle(it *item) bool {
	if it.run == nil {
		it.run = new(r.due(it))
	}
	if it.entry.Policy.Hook != "" {
		return it.run.Finished()
	}
	if it.upToDate {
		*it.run = decide.JobRun(*it.run, it.seen.Health)
	}
	return it.run.Finished() && it.snapshot == nil
}

// note puts an item's run in the record and in its outcome.
func (r *runs) note(it *item) {
	run, hook := *it.run, it.entry.Policy.Hook
	if run.State == "" {
		if hook == "" && it.progress == decide.Done { // The Job is running again.
			delete(r.record.Runs, it.entry.ID.Key())
		}
		return
	}
	r.record.SetRun(it.entry.ID.Key(), run)
	switch run.State {
	case record.Started:
		it.setHealth(health.Report{State: health.Progressing})
	case record.Succeeded:
		it.outcome.Message = ""
		it.setHealth(health.Report{State: health.Healthy})
	case record.Failed:
		it.outcome.Message = run.Reason
		if it.setHealth(health.Report{State: health.Failed}); hook != "" && hook != object.SyncFail { // For SyncFail, there is a failure to report already.
			it.fail(decide.HookError(run))
		}
	}
}

// afterFailure readies the SyncFail hooks for the first failure among items that trying
// again would not mend. With none, they only follow the runs that are on record.
func (r *runs) afterFailure(items, hooks []*item) {
	for _, it := range items {
		if it.health == health.Failed || it.failure != nil && (terminal.Is(it.failure) || apierrors.IsInvalid(it.failure)) {
			var run string
			if it.entry.Policy.Hook != "" {
				run = it.run.ID
			}
			r.failure = object.Hash(it.entry.ID.Key(), it.summary().Digest, run)
			return
		}
	}
	for _, it := range hooks {
		if last := r.record.Runs[it.entry.ID.Key()]; last.State != "" && it.entry.Applied() {
			it.run = &last
		} else if it.progress != decide.Skipped {
			it.conclude(decide.Skipped, report.Skipped, "nothing has failed")
		}
	}
}

// retire lets go of the objects of runs whose result is on record.
func (r *runs) retire(ctx context.Context, steps *runner) {
	if len(r.record.Runs) == 0 {
		return
	}
	var unfinished [8]bool // by phase
	for _, it := range r.members.desired {
		unfinished[it.rank.Phase] = unfinished[it.rank.Phase] || it.progress != decide.Skipped && it.health != health.Healthy
	}
	next := func(it *item, o decide.Object) decide.Step {
		if o.History.Sent != 0 {
			return decide.Step{Kind: decide.None}
		}
		return decide.Retire(o.Set, it.summary(), o.Run, o.Live, !unfinished[it.rank.Phase])
	}
	// Each gets a second item, since it has a second outcome.
	var originals, seconds []*item
	for _, it := range r.members.desired {
		if it.run == nil || !it.run.Finished() || it.uid() == "" || it.entry.Summary.TTL == nil && len(it.entry.Policy.HookDelete) == 0 {
			continue
		}
		second := *it
		second.outcome, second.failure = report.Outcome{ID: it.entry.ID, Hook: it.entry.Policy.Hook}, nil
		originals, seconds = append(originals, it), append(seconds, &second)
	}
	steps.each(ctx, seconds, next)
	for i, second := range seconds {
		originals[i].seen, originals[i].changed = second.seen, second.changed
		if action := second.outcome.Action; action == report.Deleted || action == report.Refused {
			second.outcome.Health, second.outcome.Message = "", "" // Nothing waits for it to go.
			r.members.retired = append(r.members.retired, second)
		}
	}
}
