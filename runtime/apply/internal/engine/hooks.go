package engine

import (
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
	// served has, for each phase, the due runs that its support hooks serve.
	served map[object.Phase][]string
}

// due returns the run that an item needs, or why it needs none.
func (r *runs) due(it *item) (run record.Run, skip string) {
	return decide.DueRun(r.owner, r.schedule(it))
}

func (r *runs) schedule(it *item) decide.Schedule {
	s := decide.Schedule{
		Of: it.summary(), Phase: it.phase, Last: r.record.Runs[it.runKey()], Occasions: []string{""},
		Inputs: r.inputs(it), Installing: r.record.Install == record.Due,
	}
	if it.phase == object.SyncFail {
		s.Occasions[0] = r.failure
	}
	if it.namesakes != nil { // Their keys may be equal, and the object must show whose run it is.
		s.Occasions = append(s.Occasions, it.runKey())
	}
	if it.phase != "" && decide.IsSupportHook(s.Of) {
		s.Occasions = slices.Sorted(slices.Values(append(s.Occasions, r.servedIn(it.phase)...)))
	}
	return s
}

// noteUnrecordedRun puts a run in the record that only the hook's object shows, if the record would
// otherwise say that the due run is over. The record is saved before that object is replaced.
func (r *runs) noteUnrecordedRun(set ownership.Set, hook *item) {
	if hook.phase == "" || hook.namesakes != nil || hook.work == nil {
		return
	}
	s := r.schedule(hook)
	due, _ := decide.DueRun(r.owner, s)
	if run, found := decide.UnrecordedRun(set, s, hook.work.live); found && due.ID == s.Last.ID {
		r.record.SetRun(hook.runKey(), run)
		hook.otherRuns = append(hook.otherRuns, run.ID)
	}
}

// inputs returns a hash of the set's ConfigMaps that a hook reads and that are written before it, or "".
func (r *runs) inputs(hook *item) string {
	pods := hook.entry.Summary.Pods
	if pods == nil {
		return ""
	}
	var sums []string
	for _, id := range pods.Inputs {
		input := r.members.byID[id]
		if input == nil || id.GroupKind() != object.ConfigMap || !input.entry.Applied() {
			continue
		}
		if !input.entry.Policy.CreateOnly && input.rank.Compare(hook.rank) < 0 {
			sums = append(sums, string(input.entry.Summary.Data[:]))
		}
	}
	if sums == nil {
		return ""
	}
	return object.Hash(sums...)
}

// servedIn returns the IDs of the due runs in a phase, for each of which its support hooks are needed anew.
func (r *runs) servedIn(phase object.Phase) []string {
	ids, known := r.served[phase]
	if !known {
		for _, it := range r.members.desired {
			if it.entry.Applied() && it.phase == phase && !decide.IsSupportHook(it.entry.Summary) {
				if run, _ := r.due(it); run.ID != "" {
					ids = append(ids, run.ID)
				}
			}
		}
		r.served = with(r.served, phase, ids)
	}
	return ids
}

// settle gives an item its due run, and concludes it if that needs no step.
func (r *runs) settle(set ownership.Set, it *item) bool {
	if it.run == nil {
		r.noteUnrecordedRun(set, it)
		run, skip := r.due(it)
		it.run = &run
		if skip != "" {
			it.conclude(decide.Skipped, report.Skipped, skip)
			return true
		}
	}
	switch {
	case it.phase == "" && it.upToDate:
		*it.run = decide.JobRun(*it.run, it.seen.Health)
		return false
	case !it.run.Finished():
		r.findOtherRuns(it)
		return false
	case it.exists() && !it.upToDate && it.namesakes == nil:
		// Even a finished hook needs an owner reference that the garbage collector can follow.
		return false
	}
	it.conclude(decide.Done, report.Unchanged, "")
	return true
}

// mayRun reports whether the item's object is still desired as one that runs once, or is of a kind that is not served.
func (it *item) mayRun() bool {
	if it.isCandidate() {
		return false
	}
	return it.phase != "" || it.namesakes != nil || it.entry.Summary == nil || it.entry.Summary.RunsOnce()
}

// runKey returns the key of the item's run in the record.
func (it *item) runKey() string {
	if it.namesakes != nil && it.phase != "" {
		return record.RunKey(it.entry.ID, it.entry.Policy.Phases.Narrow(it.phase), false)
	}
	return record.RunKey(it.entry.ID, it.phase, !it.repeat)
}

// findOtherRuns notes the finished runs that the hook's object may still show: its own in other phases, and its
// namesakes'.
func (r *runs) findOtherRuns(hook *item) {
	var keys []string
	phases := hook.entry.Policy.Phases
	for i, phase := range slices.Concat(phases.Running(false), phases.Running(true)) {
		keys = append(keys, record.RunKey(hook.entry.ID, phase, i == 0))
	}
	for _, namesake := range hook.namesakes {
		keys = append(keys, namesake.runKey())
	}
	own := hook.runKey()
	for _, key := range keys {
		if run := r.record.Runs[key]; key != own && run.Finished() {
			hook.otherRuns = append(hook.otherRuns, run.ID)
		}
	}
}

// note puts an item's run in the record and in its outcome.
func (r *runs) note(it *item) {
	run := *it.run
	if run.State == "" {
		if it.phase == "" && it.progress == decide.Done { // The Job is running again.
			delete(r.record.Runs, it.runKey())
		}
		return
	}
	r.record.SetRun(it.runKey(), run)
	switch run.State {
	case record.Started:
		it.setHealth(health.Report{State: health.Progressing})
	case record.Succeeded:
		it.outcome.Message = ""
		it.setHealth(health.Report{State: health.Healthy})
	case record.Failed:
		it.outcome.Message = run.Reason
		it.setHealth(health.Report{State: health.Failed})
		// With a SyncFail hook, there is a failure to report already.
		if it.phase != "" && it.phase != object.SyncFail {
			it.fail(decide.HookError(run))
		}
	}
}

// afterFailure readies the SyncFail hooks for the first failure among items that trying
// again would not mend. With none, they only follow the runs that are on record.
func (r *runs) afterFailure(items, hooks []*item) {
	for _, it := range items {
		if it.health == health.Failed || terminal.Is(it.failure) || apierrors.IsInvalid(it.failure) {
			var run string
			if it.phase != "" {
				run = it.run.ID
			}
			r.failure = object.Hash(it.entry.ID.Key(), it.summary().Digest, run)
			return
		}
	}
	for _, it := range hooks {
		if last := r.record.Runs[it.runKey()]; last.State != "" && it.entry.Applied() {
			it.run = &last
		} else if it.progress != decide.Skipped {
			it.conclude(decide.Skipped, report.Skipped, "nothing has failed")
		}
	}
}
