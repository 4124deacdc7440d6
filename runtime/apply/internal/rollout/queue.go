// Package rollout hands out the places of paced rollouts, and wakes the owners that wait for one.
//
// An owner holds a place while one of its workloads has the rollout label, so the count is in
// the cluster and survives a restart. Package decide has the rules, and this package the state.
package rollout

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
)

// recheckAfter is how long a woken owner has to take its place before the next owner is woken.
const recheckAfter = 5 * time.Second

// Options configures a Queue.
type Options struct {
	Pacing decide.Pacing
	// Marked returns the watched workloads that have the rollout label. It must not block.
	Marked func() []decide.MarkedWorkload
	Wake   func(owner object.ID)
	// Report is told how many places are held, and how many sets wait for a place.
	Report func(rolling, waiting int)
}

// A Queue hands out the places of one field manager. It is safe for concurrent use.
type Queue struct {
	options Options

	mu sync.Mutex
	// reserved has the places that no label may show, by the hash of their set.
	reserved map[string]decide.Place
	// attended has, for each owner, the sets whose place a pass has looked after in the current reconcile.
	attended map[object.ID]sets.Set[string]
	// lives says of the owner of a marked workload whether it exists. It lacks the owners that nobody has checked.
	lives map[object.ID]bool
	// doubts counts the calls of Doubt.
	doubts  int
	waiting waitingSets
	recheck *time.Timer
}

// New returns an empty Queue.
func New(options Options) *Queue {
	return &Queue{
		options: options, reserved: map[string]decide.Place{}, attended: map[object.ID]sets.Set[string]{},
		lives: map[object.ID]bool{}, waiting: newWaitingSets(),
	}
}

// holders needs the lock, so that no reservation can become a label in between and be missed.
func (q *Queue) holders(unwatched []decide.MarkedWorkload) decide.Holders {
	marked := append(q.options.Marked(), unwatched...)
	return decide.HoldersOf(marked, slices.Collect(maps.Values(q.reserved)), func(owner object.ID) bool {
		lives, checked := q.lives[owner]
		return checked && !lives
	})
}

// Holders returns the owners that have a place. unwatched are the marked workloads that no watch shows yet.
func (q *Queue) Holders(unwatched []decide.MarkedWorkload) decide.Holders {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.holders(unwatched)
}

// Admit reserves a place for set, or else has its owner woken when the cause has a free place.
func (q *Queue) Admit(set ownership.Set, cause decide.Cause, unwatched []decide.MarkedWorkload) (decide.Place, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	holders := q.holders(unwatched)
	place, granted := q.options.Pacing.Grant(holders, decide.Place{Owner: set.Owner.ID, Cause: cause})
	if granted {
		q.reserved[set.Hash] = place
		q.attend(set)
		q.waiting.remove(set.Hash)
		holders.Add(place)
	} else {
		q.waiting.add(set.Hash, place)
	}
	q.report(holders)
	return place, granted
}

func (q *Queue) attend(set ownership.Set) {
	owner := set.Owner.ID
	q.attended[owner] = q.attended[owner].Union(sets.New(set.Hash))
	q.lives[owner] = true
}

// Reserve keeps the place that set has, even if its label goes. It says that a pass looks after the place.
func (q *Queue) Reserve(set ownership.Set, cause decide.Cause) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reserved[set.Hash] = decide.Place{Owner: set.Owner.ID, Cause: cause}
	q.attend(set)
}

// Release says that set no longer needs its reservation. Its labels say whether it has a place.
// Unless it still waits for a place, it also leaves the queue.
func (q *Queue) Release(set ownership.Set, stillWaits bool) {
	q.mu.Lock()
	delete(q.reserved, set.Hash)
	if !stillWaits {
		q.waiting.remove(set.Hash)
	}
	q.mu.Unlock()
	q.Advance()
}

// Advance wakes as many owners as there are free places. A place counts as free here if its
// holder is unchecked, so that the woken owner checks whether the holder still exists.
func (q *Queue) Advance() {
	for _, owner := range q.next() {
		q.options.Wake(owner)
	}
}

func (q *Queue) next() (woken []object.ID) {
	q.mu.Lock()
	defer q.mu.Unlock()
	marked, reserved := q.options.Marked(), slices.Collect(maps.Values(q.reserved))
	q.forgetFormerHolders(marked)
	certain := decide.HoldersOf(marked, reserved, func(owner object.ID) bool { return !q.lives[owner] })
	for _, cause := range q.waiting.causes() {
		woken = append(woken, q.waiting.pop(cause, q.options.Pacing.Free(certain, cause))...)
	}
	q.report(q.holders(nil))
	if len(woken) > 0 && q.waiting.len() > 0 { // A woken owner may fail, or be paused, before it asks again.
		if q.recheck != nil {
			q.recheck.Stop()
		}
		q.recheck = time.AfterFunc(recheckAfter, q.Advance)
	}
	return woken
}

func (q *Queue) report(holders decide.Holders) {
	rolling := 0
	for _, owners := range holders {
		rolling += owners.Len()
	}
	q.options.Report(rolling, q.waiting.len())
}
