package rollout

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A pass frees its own place. This file is for the places that no pass will free: because
// their owner is gone, or because its reconciles end before they apply anything.

// CheckOwners asks lives about each owner that holds a place by a label, and that is not known
// to exist. It reports whether one of those owners is gone.
func (q *Queue) CheckOwners(unwatched []decide.MarkedWorkload, lives func(object.ID) (bool, error)) (bool, error) {
	unchecked, doubts := q.unchecked(unwatched)
	freed := false
	for owner := range unchecked {
		exists, err := lives(owner)
		if err != nil {
			return false, err
		}
		q.noteAnswer(owner, exists, doubts)
		freed = freed || !exists
	}
	return freed, nil
}

func (q *Queue) unchecked(unwatched []decide.MarkedWorkload) (owners sets.Set[object.ID], doubts int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	owners = sets.New[object.ID]()
	for _, workload := range append(q.options.Marked(), unwatched...) {
		if _, checked := q.lives[workload.Place.Owner]; !checked {
			owners.Insert(workload.Place.Owner)
		}
	}
	return owners, q.doubts
}

// noteAnswer ignores an answer that a pass over the owner, or a deletion, may have overtaken.
func (q *Queue) noteAnswer(owner object.ID, exists bool, doubtsBefore int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, checked := q.lives[owner]; !checked && (!exists || q.doubts == doubtsBefore) {
		q.lives[owner] = exists
	}
}

// Doubt has the next set that needs a place check whether owner still exists.
func (q *Queue) Doubt(owner object.ID) {
	q.mu.Lock()
	delete(q.lives, owner)
	q.doubts++
	q.mu.Unlock()
	q.Advance()
}

// Forget drops the reservations of an owner that is being deleted, or that its loop no longer has.
func (q *Queue) Forget(owner object.ID) {
	q.mu.Lock()
	maps.DeleteFunc(q.reserved, func(_ string, place decide.Place) bool { return place.Owner == owner })
	q.waiting.removeOwner(owner)
	q.mu.Unlock()
	q.Doubt(owner) // The owner may only have moved to another shard.
}

// EndReconcile drops the reservations of the owner's sets that no pass has attended to since the
// last call. It returns the workloads of those sets that are among marked.
func (q *Queue) EndReconcile(owner object.ID, marked []decide.MarkedWorkload) []decide.MarkedWorkload {
	attended, dropped := q.dropUnattended(owner)
	if dropped {
		q.Advance()
	}
	return slices.DeleteFunc(marked, func(workload decide.MarkedWorkload) bool {
		return workload.Place.Owner != owner || attended.Has(workload.Set)
	})
}

func (q *Queue) dropUnattended(owner object.ID) (attended sets.Set[string], dropped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	attended = q.attended[owner]
	delete(q.attended, owner)
	reservations := len(q.reserved)
	maps.DeleteFunc(q.reserved, func(set string, place decide.Place) bool {
		return place.Owner == owner && !attended.Has(set)
	})
	return attended, len(q.reserved) < reservations
}

// forgetFormerHolders keeps the maps about owners as small as the number of places that are held.
func (q *Queue) forgetFormerHolders(marked []decide.MarkedWorkload) {
	holders := sets.New[object.ID]()
	for _, workload := range marked {
		holders.Insert(workload.Place.Owner)
	}
	for _, place := range q.reserved {
		holders.Insert(place.Owner)
	}
	maps.DeleteFunc(q.lives, func(owner object.ID, _ bool) bool { return !holders.Has(owner) })
	maps.DeleteFunc(q.attended, func(owner object.ID, _ sets.Set[string]) bool { return !holders.Has(owner) })
}
