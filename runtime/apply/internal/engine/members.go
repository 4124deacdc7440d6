package engine

import (
	"iter"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

// members are the objects of one pass.
type members struct {
	set desired.Set
	// desired is in the order of writing.
	desired []*item
	// candidates are the members that are no longer desired.
	candidates []*item
	// byID has both.
	byID map[object.ID]*item
	// retired are the outcomes of writes outside an item's turn, such as deleting the object of a finished run.
	retired []*report.Outcome
	// held stands for the objects that were observed in resources.
	resources []*discovery.Resource
	held      same.Sum
	// outsideInputs are the inputs that the pass has read and the set does not write. A missing input is zero.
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
			it.rank = decide.RankOf(entry.ID.GroupKind(), entry.Policy)
			it.phase, it.outcome.Hook = entry.Policy.Hook, entry.Policy.Hook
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
