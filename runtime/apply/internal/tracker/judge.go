package tracker

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/versions"
	"github.com/reconcilergen/reconciler-gen/runtime/predicates"
)

// A Wake says why an owner is reconciled again.
type Wake struct {
	Owner object.ID
	// Object is the dependent that has changed. It is zero if the cause lies elsewhere.
	Object object.ID
	Cause  Cause
	// After is how long the wake-up is put off.
	After time.Duration
	// Drifts is set if the cause is Drifted.
	Drifts []drift.Drift
}

// A Cause is why an owner is woken.
type Cause string

// What can happen to a dependent.
const (
	Appeared      Cause = "appeared"
	Deleted       Cause = "deleted"
	Drifted       Cause = "drifted"
	Changed       Cause = "changed"
	HealthChanged Cause = "health"
	StatusChanged Cause = "status"
	Unwatched     Cause = "unwatched"
)

// The causes that are no change of a dependent.
const (
	// PlaceFree is for an owner that waits for a place among the paced rollouts.
	PlaceFree Cause = "a rollout place is free"
	// RolledOut is for an owner whose place among the paced rollouts may have become free.
	RolledOut Cause = "a workload has rolled out"
	// KindServed is for an owner whose objects wait for their CustomResourceDefinition.
	KindServed Cause = "a kind is served"
	// PauseOver is for a repair that was put off because another writer keeps undoing it.
	PauseOver Cause = "a repair's pause is over"
	// Poll is for a wait whose end no watch would show.
	Poll Cause = "an unwatched object is awaited"
	// InputWritten is for a workload that reloads an input which the pass wrote after it.
	InputWritten Cause = "an input was written"
	// Unfinished is for a pass that leaves work to the next.
	Unfinished Cause = "the last pass left work"
)

// judge brings m up to date with an object, and says whether that calls for a pass.
func (o *Options) judge(m *Memory, id object.ID, change pendingChange) Wake {
	why, seen, of := Wake{Owner: m.Set.Owner.ID, Object: id}, m.Objects[id], change.store.Resource
	now := change.store.Get(id.NamespacedName())
	switch {
	case seen != nil && !seen.Resource.Equal(of): // The same object in another version.
	case now == nil || now.Set() != m.Set.Hash:
		if seen != nil && !seen.Gone {
			gone := *seen
			gone.Gone = true
			if change.deleted != nil && versions.Older(seen.Last.Version, change.deleted.Version) {
				gone.Last = change.deleted
			}
			m.Objects[id], why.Cause = &gone, Deleted
		}
	case seen == nil || seen.Gone || !now.Is(seen.Last):
		var err error
		if why.Cause, why.Drifts, err = o.compare(m, seen, of, now); err != nil {
			why.Cause = Changed // The pass meets the same error, and reports it.
		}
	}
	return why
}

func (o *Options) compare(
	m *Memory, seen *Observed, of *discovery.Resource, latest *target.Snapshot,
) (Cause, []drift.Drift, error) {
	now, err := latest.Decode()
	isNew := seen == nil || seen.Gone
	if err != nil || isNew && !m.Set.Proves(now) {
		return "", nil, err
	}
	next := seen.Then(of, latest, o.Health.Of(now))
	m.Objects[latest.ID(of)] = next
	if isNew {
		return Appeared, nil, nil
	}
	before, err := seen.Last.Decode()
	if err != nil {
		return "", nil, err
	}
	if differs(before, now, false) {
		if next.Baseline.Desired == nil { // It awaits a write, and may have lost what stood in the way.
			return Changed, nil, nil
		}
		if verdict, err := o.Checker.Recheck(next.Baseline, m.Set.Owner.UID, now); err != nil || !verdict.UpToDate() {
			return Drifted, verdict.Drifts, err
		}
	}
	switch input, isInput := m.Inputs[latest.ID(of)]; {
	case isInput && input.Sum != object.SumData(now): // It may be in keys that are not ours.
		return Changed, nil, nil
	case next.Health.State != seen.Health.State:
		return HealthChanged, nil, nil
	case slices.Contains(o.WatchStatus, of.GroupKind()) && differs(statusOf(before), statusOf(now), true):
		return StatusChanged, nil, nil
	}
	return "", nil, nil
}

func differs(before, after *unstructured.Unstructured, status bool) bool {
	filter := predicates.Dependent{WatchUpdate: true, WatchStatus: status}
	return filter.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after})
}

func statusOf(obj *unstructured.Unstructured) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"status": obj.Object["status"]}}
}

// judgeUnknown judges a change to a set that this process has not applied.
func (t *Tracker) judgeUnknown(change target.Change) {
	before, errBefore := change.Before.Decode()
	after, errAfter := change.After.Decode()
	switch {
	case errBefore != nil:
		log.Log.Error(errBefore, "Cannot tell whose dependent has changed")
	case after == nil:
		t.wakeOwnerOf(before, Deleted)
	case errAfter != nil || differs(before, after, false):
		t.wakeOwnerOf(before, Changed)
	}
}

// Lost wakes the owner of every object in a store that has stopped following them.
func (t *Tracker) Lost(store *target.Store, kindGone bool) {
	cause := Unwatched
	if kindGone {
		cause = Deleted
	}
	for _, snapshot := range store.All() {
		if obj, err := snapshot.Decode(); err != nil {
			log.Log.Error(err, "Cannot tell whose dependent is no longer watched")
		} else {
			t.wakeOwnerOf(obj, cause)
		}
	}
}

func (t *Tracker) wakeOwnerOf(obj *unstructured.Unstructured, cause Cause) {
	if proof, ok := ownership.ProofOf(obj); ok {
		t.wake(Wake{Owner: proof.OwnerID(), Object: object.IDOf(obj), Cause: cause})
	}
}
