package engine

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// An item is one object on its way through a pass. Only the goroutine that works on it changes it.
type item struct {
	// entry has no Summary for a prune candidate.
	entry *desired.Entry
	// resource is nil if the object cannot be in the cluster.
	resource *discovery.Resource
	rank     decide.Rank
	*state

	// phase is the one that a hook runs in. A hook has an item for each, and repeat is set for all but the first.
	phase  object.Phase
	repeat bool
	// run is the one that is due, if the object runs once.
	run *record.Run
	// otherRuns are the IDs of the runs that the due run may replace once the record is saved.
	otherRuns []string

	// unpaced says that a workload needs no place among the rollouts only because the pass found it unhealthy.
	unpaced bool

	// reached says that the item has had its turn.
	reached  bool
	progress decide.Progress
	health   health.State
	failure  error
	outcome  report.Outcome
}

// state is what a pass knows of a live object. The items of one hook share it.
type state struct {
	// snapshot is the object as it was observed, or nil. Decoding is put off while it can be.
	snapshot *target.Snapshot
	// seen is what the tracker is to remember of the object, or nil. changed says that the pass has replaced it.
	seen    *tracker.Observed
	changed bool
	// upToDate says that the observed object needs no write.
	upToDate bool
	// written says that the pass has changed the object, and contested that it has put off its repair.
	written, contested bool
	// work is nil while the object has needed nothing but a look.
	work *work
	// namesakes are all the items that take turns as the object, if those are of more than one entry.
	namesakes []*item
}

// work is an item's objects, decoded.
type work struct {
	// want is made from entry. Both are nil for a prune candidate.
	want  *desired.Object
	entry *desired.Entry
	// inputs are what a workload reloads from. They are nil until its turn has come.
	inputs []decide.InputState
	// live is the newest known state, or nil if the object is not in the cluster.
	live *unstructured.Unstructured
	// carryOver is set while the object is being recreated.
	// holder is the object that stores it, if the record does not.
	carryOver *record.CarryOver
	holder    *unstructured.Unstructured
	// claims are the outcomes for a StatefulSet's volume claims that were resized, or are waited for.
	claims []*report.Outcome
}

// summary describes the desired object as it is applied. It is nil for a prune candidate.
func (it *item) summary() *desired.Summary {
	if it.work != nil && it.work.want != nil && it.hasTurn() {
		return it.work.want.Summary
	}
	return it.entry.Summary
}

// uid returns the live object's UID, or "" if there is none.
func (it *item) uid() types.UID {
	switch {
	case it.work != nil && it.work.live != nil:
		return it.work.live.GetUID()
	case it.work == nil && it.snapshot != nil:
		return it.snapshot.UID
	}
	return ""
}

func (it *item) reloads() bool { return it.entry.Policy.Reload && it.entry.Applied() }

func (it *item) exists() bool { return it.uid() != "" }

func (it *item) isCandidate() bool { return it.entry.Summary == nil && it.snapshot != nil }

func (it *item) isOf(kind schema.GroupKind) bool {
	return it.resource != nil && it.resource.GroupKind() == kind
}

func (it *item) holds() decide.Hold { return decide.Holds(it.progress, it.health) }

// seenHealthy reports whether the live object was healthy when it was last seen.
func (it *item) seenHealthy() bool { return it.seen != nil && it.seen.Health.State == health.Healthy }

// mark returns false unless the object, as it was last seen, holds a place among the paced rollouts.
func (it *item) mark() (decide.MarkedWorkload, bool) {
	if it.seen == nil {
		return decide.MarkedWorkload{}, false
	}
	return it.seen.Last.Mark()
}

// isVanishing reports whether a desired object is gone or going, as it is in the middle of a recreation.
func (it *item) isVanishing() bool {
	return !it.isCandidate() && (!it.exists() || it.seen != nil && it.seen.Health.State == health.Terminating)
}

// recordedInputs returns the annotation in which a live workload has the sums of its inputs.
func (it *item) recordedInputs() string {
	if it.work == nil { // It is as it was last applied.
		return it.seen.Baseline.Desired.Pods.Hash
	}
	inputs, _ := decide.ReloadedOn(it.work.live)
	return inputs
}

func (it *item) remember(seen *tracker.Observed) { it.seen, it.changed = seen, true }

func (it *item) setHealth(state health.Report) {
	it.health, it.outcome.Health = state.State, state.State
	it.outcome.Message = cmp.Or(it.outcome.Message, state.Message)
}

func (it *item) conclude(progress decide.Progress, action report.Action, message string) {
	it.reached, it.progress = true, progress
	it.outcome.Action, it.outcome.Message = action, message
}

func (it *item) refuse(err error) {
	it.conclude(decide.Failed, report.Refused, "")
	it.fail(err)
}

func (it *item) fail(err error) {
	it.progress, it.failure, it.outcome.Err = decide.Failed, err, err
}
