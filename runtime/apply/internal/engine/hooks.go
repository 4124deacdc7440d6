package engine

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// manyRuns is the number from which the record may outgrow an owner's annotations.
const manyRuns = 100

// prepare readies the set for its hooks, before any write. erased says that it had no record.
func (r *runs) prepare(set ownership.Set, erased bool) error {
	var running []*item
	conditional, preSync := false, false
	for _, it := range r.members.desired {
		policy := it.entry.Policy
		conditional = conditional || policy.First || len(policy.Phases) > 0 && policy.Phases.Conditional()
		if it.entry.Applied() && it.entry.Summary.RunsOnce() {
			running, preSync = append(running, it), preSync || it.phase == object.PreSync
		}
	}
	if conditional && r.record.Install == "" && !slices.ContainsFunc(r.members.desired, isInstalled) && !slices.ContainsFunc(r.members.candidates, isInstalled) {
		r.record.Install = record.Due
	}
	if len(running) > 0 && erased {
		r.infer()
	}
	if preSync {
		r.members.putMissingDefinitionsFirst()
	}
	if len(running) <= len(r.record.Runs) || len(running) < manyRuns {
		return nil
	}
	keys := make([]string, len(running))
	for i, it := range running {
		keys[i] = it.runKey()
	}
	return r.record.CheckSize(set, r.owner, keys)
}

// isInstalled reports whether an item's object shows that its set has come past its first hooks.
func isInstalled(it *item) bool {
	return it.snapshot != nil && it.entry.Policy.Hook == "" && !it.entry.Policy.First && !it.rank.IsDefinition()
}

// putMissingDefinitionsFirst creates CRDs and Namespaces before the PreSync hooks, which may
// need them. One that exists is updated in its turn, since a hook may have to prepare for that.
func (m *members) putMissingDefinitionsFirst() {
	moved := false
	for _, it := range m.desired {
		if it.rank.IsDefinition() && it.snapshot == nil && it.entry.Applied() && it.phase == "" {
			it.rank, moved = it.rank.First(), true
		}
	}
	if moved {
		m.sort()
	}
}

// infer records success for each hook that left no object, if the ordinary objects which
// wait for it are all up to date. They could not be, had it not succeeded.
func (r *runs) infer() {
	proven := false
	for _, wave := range slices.Backward(slices.Collect(groups(r.members.desired, decide.Rank.SameWave))) {
		for _, it := range wave {
			if proven && it.entry.Applied() && it.phase != "" && it.snapshot == nil {
				if run, skip := r.due(it); skip == "" {
					run.State = record.Succeeded
					r.record.SetRun(it.runKey(), run)
				}
			}
		}
		for _, it := range wave {
			if it.entry.Applied() && it.phase == "" {
				if !it.upToDate {
					return
				}
				proven = proven || isInstalled(it) && !it.entry.Policy.CreateOnly // That is up to date whatever it holds.
			}
		}
	}
}

// due returns the run that an item needs, or why it needs none.
func (r *runs) due(it *item) (run record.Run, skip string) {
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
	return decide.DueRun(r.owner, s)
}

// inputs returns a hash of the set's ConfigMaps that a hook reads and that are written before it, or "".
func (r *runs) inputs(hook *item) string {
	var sums []string
	if pods := hook.entry.Summary.Pods; pods != nil {
		for _, id := range pods.Inputs {
			if it := r.members.byID[id]; it != nil && id.GroupKind() == object.ConfigMap && it.entry.Applied() && !it.entry.Policy.CreateOnly && it.rank.Compare(hook.rank) < 0 {
				sums = append(sums, string(it.entry.Summary.Data[:]))
			}
		}
	}
	if sums == nil {
		return ""
	}
	return object.Hash(sums...)
}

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
func (r *runs) settle(it *item) bool {
	if it.run == nil {
		run, skip := r.due(it)
		if it.run = &run; skip != "" {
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
	switch r.record.SetRun(it.runKey(), run); run.State {
	case record.Started:
		it.setHealth(health.Report{State: health.Progressing})
	case record.Succeeded:
		it.outcome.Message = ""
		it.setHealth(health.Report{State: health.Healthy})
	case record.Failed:
		it.outcome.Message = run.Reason
		if it.setHealth(health.Report{State: health.Failed}); it.phase != "" && it.phase != object.SyncFail { // For SyncFail, there is a failure to report already.
			it.fail(decide.HookError(run))
		}
	}
}

// finishInstall ends the install of a set that has been written whole, once its hooks have succeeded.
func (r *runs) finishInstall() {
	running := func(it *item) bool {
		return it.phase != "" && it.phase != object.SyncFail && it.holds() != decide.HoldNothing
	}
	if r.record.Install == record.Due && !slices.ContainsFunc(r.members.desired, running) {
		r.record.Install = record.Done
	}
}

// afterFailure readies the SyncFail hooks for the first failure among items that trying
// again would not mend. With none, they only follow the runs that are on record.
func (r *runs) afterFailure(items, hooks []*item) {
	for _, it := range items {
		if it.health == health.Failed || it.failure != nil && (terminal.Is(it.failure) || apierrors.IsInvalid(it.failure)) {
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
