package live

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/predicates"
)

// A Wake says why an owner is reconciled again.
type Wake struct {
	Owner, Object object.ID
	Cause         Cause
	// Drifts is set if the cause is Drifted.
	Drifts []drift.Drift
}

// A Cause is what happened to a dependent.
type Cause string

// The causes of a wake-up.
const (
	Appeared      Cause = "appeared"
	Deleted       Cause = "deleted"
	Drifted       Cause = "drifted"
	Changed       Cause = "changed"
	HealthChanged Cause = "health"
	StatusChanged Cause = "status"
	Unwatched     Cause = "unwatched"
)

// A slot is where to find an object's current state.
type slot struct {
	feed *feed
	id   object.ID
}

// changed routes a change to the set, or the two sets, that the object is labelled for.
func (v *View) changed(c change) {
	var previous string
	for _, obj := range []*Snapshot{c.before, c.after} {
		if obj == nil || obj.set == previous {
			continue
		}
		previous = obj.set
		v.mu.Lock()
		m := v.memories[previous]
		v.mu.Unlock()
		if m != nil {
			m.changed(slot{c.feed, obj.ID(c.feed.resource)}, c)
		} else if obj == c.before {
			v.changedUnknown(c)
		}
	}
}

// changedUnknown judges a change to a set that this process has not applied.
func (v *View) changedUnknown(c change) {
	before := c.before.Open()
	proof, ok := member.ProofOf(before)
	why := Wake{Owner: proof.OwnerID(), Object: object.IDOf(before), Cause: Deleted}
	if c.after != nil {
		why.Cause, ok = Changed, ok && differs(before, c.after.Open(), false)
	}
	if ok {
		v.wake(why)
	}
}

func differs(before, after *unstructured.Unstructured, status bool) bool {
	return predicates.Dependent{WatchUpdate: true, WatchStatus: status}.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after})
}

func (m *Memory) changed(at slot, c change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.seen[at.id]; s != nil && c.after == nil && object.Older(s.last.Version, c.before.Version) {
		s.last, s.current = c.before, false // A hook's result may be in the last state that it had.
	}
	if m.busy {
		if m.pending == nil {
			m.pending = map[slot]struct{}{}
		}
		m.pending[at] = struct{}{}
		return
	}
	m.judge(at)
	if c.after == nil {
		m.expireIfEmpty()
	}
}

// judge wakes the owner if the object is not as the last pass left it.
func (m *Memory) judge(at slot) {
	now := at.feed.get(keyOf(at.id))
	if now != nil && now.set != m.set.Hash {
		now = nil
	}
	why := Wake{Owner: m.set.Owner.ID, Object: at.id}
	switch s := m.seen[at.id]; {
	case s != nil && s.resource != at.feed.resource: // The same object in another version.
	case now == nil:
		if s != nil && !s.gone {
			s.gone, why.Cause = true, Deleted
		}
	case s == nil || s.gone:
		if live := now.Open(); m.set.Proves(live) {
			m.note(at.feed.resource, now).health = m.view.Health.Of(live)
			why.Cause = Appeared
		}
	case !now.is(s.last):
		why.Cause, why.Drifts = m.compare(s, now)
	}
	if why.Cause != "" {
		m.view.wake(why)
	}
}

func (m *Memory) compare(s *sighting, latest *Snapshot) (Cause, []drift.Drift) {
	before, now, was := s.last.Open(), latest.Open(), s.health.State
	m.note(s.resource, latest).health = m.view.Health.Of(now)
	if differs(before, now, false) {
		// An object that awaits a write may have lost what stood in its way.
		if s.answer.Desired == nil {
			return Changed, nil
		}
		if verdict, _ := m.view.Checker.Check(s.answer.Desired.Abridged(m.set.Owner.UID), object.Abridge(now), s.answer); !verdict.Current() {
			return Drifted, verdict.Drifts
		}
	}
	switch {
	case s.health.State != was:
		return HealthChanged, nil
	case slices.Contains(m.view.WatchStatus, s.resource.GroupKind()) && differs(statusOf(before), statusOf(now), true):
		return StatusChanged, nil
	}
	return "", nil
}

func statusOf(obj *unstructured.Unstructured) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"status": obj.Object["status"]}}
}
