package engine

import (
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
)

// manyRuns is the number from which the record may outgrow an owner's annotations.
const manyRuns = 100

// prepare readies the set for its hooks, before any write. erased says that it had no record.
func (r *runs) prepare(set ownership.Set, erased bool) error {
	var running []*item
	tellsInstall, hasPreSync := false, false
	for _, it := range r.members.desired {
		policy := it.entry.Policy
		tellsInstall = tellsInstall || policy.First || len(policy.Phases) > 0 && policy.Phases.Conditional()
		if it.entry.Applied() && it.entry.Summary.RunsOnce() {
			running = append(running, it)
			hasPreSync = hasPreSync || it.phase == object.PreSync
		}
	}
	if tellsInstall && r.record.Install == "" && !r.members.showInstall() {
		r.record.Install = record.Due
	}
	if len(running) > 0 && erased {
		r.infer()
	}
	if hasPreSync {
		r.members.putMissingDefinitionsFirst()
	}
	return r.checkRecordSize(set, running)
}

// checkRecordSize returns an error if the runs of these items would not fit in the owner's annotations.
func (r *runs) checkRecordSize(set ownership.Set, running []*item) error {
	if len(running) <= len(r.record.Runs) || len(running) < manyRuns {
		return nil
	}
	keys := make([]string, len(running))
	for i, it := range running {
		keys[i] = it.runKey()
	}
	return r.record.CheckSize(set, r.owner, keys)
}

// showInstall reports whether some live object shows that the set has come past its first hooks.
func (m *members) showInstall() bool {
	return slices.ContainsFunc(m.desired, isInstalled) || slices.ContainsFunc(m.candidates, isInstalled)
}

// isInstalled reports whether an item's object shows that its set has come past its first hooks.
func isInstalled(it *item) bool {
	return it.snapshot != nil && it.entry.Policy.Hook == "" && !it.entry.Policy.First && !it.rank.IsDefinition()
}

// putMissingDefinitionsFirst creates CRDs and Namespaces before the PreSync hooks, which may
// need them. A definition that exists is updated in its turn, since a hook may have to prepare for that.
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
				// A CreateOnly object proves nothing, since it is up to date whatever it holds.
				proven = proven || isInstalled(it) && !it.entry.Policy.CreateOnly
			}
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
