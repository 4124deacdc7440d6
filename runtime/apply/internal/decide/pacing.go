package decide

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// Pacing bounds how many owners restart healthy pods at once. Each of those owners has a place.
type Pacing struct {
	// Limit is the number of places for each cause. 0 turns pacing off.
	Limit int
	// DeletesPods says that the controller itself deletes the outdated pods of an OnDelete workload.
	DeletesPods bool
}

// A Cause is what restarts the pods of many owners. Each cause has places of its own.
// Its value is stored in a label.
type Cause string

// Build is the cause of every restart that is not caused by another writer's change of a single input.
const Build Cause = ""

// CauseOf returns the cause that stands for an input, or Build for the zero ID.
func CauseOf(input object.ID) Cause {
	if input == (object.ID{}) {
		return Build
	}
	return Cause(object.Hash(input.Key()))
}

// A Place is held by one owner, for one cause.
type Place struct {
	Owner object.ID
	Cause Cause
}

// Holders has the owners that hold a place, for each cause.
type Holders map[Cause]sets.Set[object.ID]

// HoldersOf counts the places that the watched workloads show, and the places that are reserved
// in memory. A workload holds no place for an owner that is gone.
func HoldersOf(marked []MarkedWorkload, reserved []Place, gone func(owner object.ID) bool) Holders {
	holders := Holders{}
	for _, workload := range marked {
		if !gone(workload.Place.Owner) {
			holders.Add(workload.Place)
		}
	}
	for _, place := range reserved {
		holders.Add(place)
	}
	return holders
}

// Add gives an owner a place.
func (h Holders) Add(place Place) {
	if h[place.Cause] == nil {
		h[place.Cause] = sets.New[object.ID]()
	}
	h[place.Cause].Insert(place.Owner)
}

// Free returns how many places a cause has left.
func (p Pacing) Free(holders Holders, cause Cause) int { return max(0, p.Limit-holders[cause].Len()) }

// Grant returns the place under which an owner may roll out, or false if the owner must wait.
// A place for the build covers every change of its owner.
func (p Pacing) Grant(holders Holders, wanted Place) (Place, bool) {
	if holders[Build].Has(wanted.Owner) {
		return Place{Owner: wanted.Owner, Cause: Build}, true
	}
	return wanted, holders[wanted.Cause].Has(wanted.Owner) || p.Free(holders, wanted.Cause) > 0
}

// A Restart is a change that a set has yet to make, and that replaces the healthy pods of a workload.
type Restart struct {
	// Input is the input of Reload that another writer has changed, if nothing else restarts the pods.
	Input object.ID
	// Marked says that the workload already carries the label of a place.
	Marked bool
	// WasQueued says that an earlier pass has held the change back.
	WasQueued bool
	// Blocked says that the change must wait for an earlier wave, which is unhealthy.
	Blocked bool
	// CureWaits says that an earlier wave has a change to make, which may make it healthy.
	CureWaits bool
}

// Due reports whether a restart takes a place now. A blocked restart would hold its place for as long as the
// earlier wave stays unhealthy. It asks for one only if the queue is what keeps that wave from its cure.
func (r Restart) Due() bool { return r.Marked || !r.Blocked || r.WasQueued && r.CureWaits }

// A Need is what a set must have before it writes anything new.
type Need int

// The needs.
const (
	// NeedsNothing lets the set go on, as far as its first blocked restart.
	NeedsNothing Need = iota
	// NeedsHealth keeps a set queued while it cannot use a place. Otherwise one evicted pod
	// would let the hooks and the configuration of a bad release in.
	NeedsHealth
	// NeedsPlace lets the set go on once it has a place.
	NeedsPlace
)

// NeedOf returns what a set needs for its restarts. input is the input that causes all
// the restarts that are due, or zero if they count as the build.
func NeedOf(restarts []Restart) (need Need, input object.ID) {
	for _, restart := range restarts {
		switch {
		case restart.Due() && need != NeedsPlace:
			need, input = NeedsPlace, restart.Input
		case restart.Due() && input != restart.Input:
			input = object.ID{}
		case restart.WasQueued:
			need = max(need, NeedsHealth)
		}
	}
	return need, input
}
