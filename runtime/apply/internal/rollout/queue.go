// Package rollout bounds how many owners have pods restarting at once.
//
// An owner holds a place while one of its workloads has the rollout label, so the count
// is in the cluster and survives a restart. Only the order of those that wait is in memory.
package rollout

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
)

// recheckAfter is how long a woken owner has to take its place before the next one is woken.
const recheckAfter = 5 * time.Second

// A Queue hands out the places of one field manager. It is safe for concurrent use.
type Queue struct {
	// Limit is the number of places.
	Limit int
	// Labelled returns the hashes of the owners whose watched workloads have the label. It must not block.
	Labelled func() sets.Set[string]
	Wake     func(owner object.ID)
	// Report is told how many owners have a place, and how many sets wait for one.
	Report func(rolling, waiting int)

	mu sync.Mutex
	// reserved has the owner of each set that was given a place which the cluster may not show.
	reserved map[string]ownership.Owner
	// waiting has the owner of each set that waits. order has those sets, and some that have since left.
	waiting map[string]ownership.Owner
	order   []string
	recheck *time.Timer
}

// holders returns the owners that have a place. The lock is held, so no reservation can
// become a label in between and be missed.
func (q *Queue) holders(unwatched []string) sets.Set[string] {
	holders := q.Labelled().Insert(unwatched...)
	for _, owner := range q.reserved {
		holders.Insert(owner.Hash())
	}
	return holders
}

// HasRoom reports whether [Queue.Admit] would admit set, and changes nothing.
func (q *Queue) HasRoom(set ownership.Set, unwatched []string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.hasRoom(set, unwatched)
}

func (q *Queue) hasRoom(set ownership.Set, unwatched []string) bool {
	holders := q.holders(unwatched)
	return holders.Len() < q.Limit || holders.Has(set.Owner.Hash())
}

// Admit reserves a place for set, or else has its owner woken when one is free. unwatched
// are the holders that Labelled does not know.
func (q *Queue) Admit(set ownership.Set, unwatched []string) (admitted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.init()
	if admitted = q.hasRoom(set, unwatched); admitted {
		q.reserved[set.Hash] = set.Owner
		delete(q.waiting, set.Hash)
	} else if _, queued := q.waiting[set.Hash]; !queued {
		q.waiting[set.Hash], q.order = set.Owner, append(q.order, set.Hash)
	}
	q.Report(q.holders(unwatched).Len(), len(q.waiting))
	return admitted
}

func (q *Queue) init() {
	if q.reserved == nil {
		q.reserved, q.waiting = map[string]ownership.Owner{}, map[string]ownership.Owner{}
	}
}

// Reserve keeps the place that set has, although its label is about to go.
func (q *Queue) Reserve(set ownership.Set) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.init()
	q.reserved[set.Hash] = set.Owner
}

// Leave says that set neither waits nor needs its reservation: its labels tell the rest.
func (q *Queue) Leave(set ownership.Set) {
	q.mu.Lock()
	delete(q.reserved, set.Hash)
	delete(q.waiting, set.Hash)
	q.mu.Unlock()
	q.Advance()
}

// Forget is [Queue.Leave] for every set of an owner that is gone.
func (q *Queue) Forget(owner object.ID) {
	its := func(_ string, other ownership.Owner) bool { return other.ID == owner }
	q.mu.Lock()
	maps.DeleteFunc(q.reserved, its)
	maps.DeleteFunc(q.waiting, its)
	q.mu.Unlock()
	q.Advance()
}

// Advance wakes as many owners as there are free places.
func (q *Queue) Advance() {
	for _, owner := range q.next() {
		q.Wake(owner)
	}
}

func (q *Queue) next() (woken []object.ID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	rolling := q.holders(nil).Len()
	for len(q.order) > 0 && (rolling+len(woken) < q.Limit || len(q.waiting) == 0) {
		if owner, waits := q.waiting[q.order[0]]; waits {
			woken = append(woken, owner.ID)
			delete(q.waiting, q.order[0])
		}
		q.order = q.order[1:]
	}
	q.Report(rolling, len(q.waiting))
	if len(woken) > 0 && len(q.waiting) > 0 { // One that was woken may fail, or be paused, before it asks again.
		if q.recheck != nil {
			q.recheck.Stop()
		}
		q.recheck = time.AfterFunc(recheckAfter, q.Advance)
	}
	return woken
}
