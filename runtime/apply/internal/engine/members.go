package engine

import (
	"cmp"
	"iter"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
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
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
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
	// otherRuns are the IDs of the hook's finished runs in its other phases.
	otherRuns []string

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
	// carryOver is set while the object is being recreated. holder is the object that stores it, if the record does not.
	carryOver *record.CarryOver
	holder    *unstructured.Unstructured
	// claims are the outcomes for a StatefulSet's volume claims that were resized, or are waited for.
	claims []*report.Outcome
}

// summary returns that of the desired object as it is applied, or nil.
func (it *item) summary() *desired.Summary {
	if it.work != nil && it.work.want != nil && it.hasTurn() {
		return it.work.want.Summary
	}
	return it.entry.Summary
}

// uid returns that of the live object, or "" if there is none.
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

// members are the objects of one pass.
type members struct {
	set desired.Set
	// desired is in the order of writing.
	desired []*item
	// candidates are the members that are no longer desired.
	candidates []*item
	// byID has both.
	byID map[object.ID]*item
	// retired are the outcomes of writes after the waves: deleting the objects of finished runs, and protecting members.
	retired []*report.Outcome
	// held stands for the objects that were observed in resources.
	resources []*discovery.Resource
	held      same.Sum
	// outsideInputs are those that the pass has read, and that the set does not write. One that does not exist is zero.
	outsideInputs map[object.ID]tracker.Input
	// claimReads have found the volume claims of the StatefulSets.
	claimReads []tracker.Read
	// stepped says that some item has needed more than a look.
	stepped bool
}

// newMembers returns the items of set, and reports whether all are good.
func newMembers(set desired.Set) (m members, good bool) {
	items, states := make([]item, len(set.Entries)), make([]state, len(set.Entries))
	m = members{set: set, desired: make([]*item, len(items)), byID: make(map[object.ID]*item, len(items))}
	good = true
	for i := range items {
		it, entry := &items[i], &set.Entries[i]
		m.desired[i], it.entry, it.state = it, entry, &states[i]
		it.outcome.ID, it.outcome.Action = entry.ID, report.Waiting
		m.byID[entry.ID] = it
		if entry.Policy != nil {
			it.rank, it.phase, it.outcome.Hook = decide.RankOf(entry.ID.GroupKind(), entry.Policy), entry.Policy.Hook, entry.Policy.Hook
		}
		if entry.Summary != nil {
			it.resource = entry.Summary.Resource
		}
		if entry.Err != nil {
			it.refuse(entry.Err)
			good = false
		} else if reason := decide.SkipReason(entry); reason != "" {
			it.conclude(decide.Skipped, report.Skipped, reason)
		} else if len(entry.Policy.Running) > 1 {
			m.addLaterPhases(*it)
		}
	}
	if len(m.byID) < len(items) {
		good = m.joinNamesakes() && good
	}
	m.sort()
	return m, good
}

func (m *members) addLaterPhases(hook item) {
	for _, phase := range hook.entry.Policy.Running[1:] {
		hook.rank, hook.phase, hook.outcome.Hook, hook.repeat = hook.rank.InPhase(phase), phase, phase, true
		m.desired = append(m.desired, new(hook))
	}
}

func (m *members) sort() {
	slices.SortStableFunc(m.desired, func(a, b *item) int { return a.rank.Compare(b.rank) })
}

// open decodes the item's desired and live objects.
func (m *members) open(it *item) error {
	if it.work != nil {
		return m.takeTurn(it)
	}
	live, err := it.snapshot.Decode()
	if err != nil {
		return err
	}
	opened := &work{live: live}
	if it.entry.Summary != nil {
		opened.entry = it.entry
		if opened.want, err = m.set.Object(it.entry); err != nil {
			return err
		}
	}
	it.work = opened
	return nil
}

// applied yields the rank and summary of each object that the set writes, in order.
func (m *members) applied(yield func(decide.Rank, *desired.Summary) bool) {
	for _, it := range m.desired {
		if it.entry.Applied() && !yield(it.rank, it.summary()) {
			return
		}
	}
}

// workloads yields the items whose restarts are paced: the desired workloads, and then the prune candidates.
func (m *members) workloads(yield func(*item) bool) {
	for _, items := range [][]*item{m.desired, m.candidates} {
		for _, it := range items {
			if it.entry.ID.Group != appsv1.GroupName || !decide.IsPaced(it.entry.ID.GroupKind()) {
				continue
			}
			isKeptUp := it.entry.Applied() && !it.entry.Summary.WrittenOnce()
			if (isKeptUp || it.isCandidate()) && !yield(it) {
				return
			}
		}
	}
}

func (m *members) hasWorkloads() bool {
	for range m.workloads {
		return true
	}
	return false
}

// splitAtFailureHooks returns the desired items of an ordinary pass, and the SyncFail hooks.
func (m *members) splitAtFailureHooks() (ordinary, onFailure []*item) {
	n := len(m.desired)
	for n > 0 && m.desired[n-1].rank.In(object.SyncFail) {
		n--
	}
	return m.desired[:n], m.desired[n:]
}

// wrote reports whether the pass has changed the object with id.
func (m *members) wrote(id object.ID) bool {
	it := m.byID[id]
	return it != nil && it.written
}

// uses reports whether the set has, or is to have, an object of kind.
func (m *members) uses(kind schema.GroupKind) bool {
	used := func(it *item) bool { return it.isOf(kind) && (it.entry.Applied() || it.uid() != "") }
	return slices.ContainsFunc(m.desired, used) || slices.ContainsFunc(m.candidates, used)
}

// groups yields the longest runs of items whose neighbours belong together.
func groups(items []*item, together func(a, b decide.Rank) bool) iter.Seq[[]*item] {
	return func(yield func([]*item) bool) {
		for start, end := 0, 1; start < len(items); end++ {
			if end == len(items) || !together(items[end-1].rank, items[end].rank) {
				if !yield(items[start:end]) {
					return
				}
				start = end
			}
		}
	}
}

func sameTier(a, b decide.Rank) bool { return a == b }

func strongestHold(items []*item) (hold decide.Hold) {
	for _, it := range items {
		hold = max(hold, it.holds())
	}
	return hold
}
