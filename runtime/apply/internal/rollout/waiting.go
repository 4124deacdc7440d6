package rollout

import (
	"maps"
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// waitingSets are the sets that wait for a place, in the order in which they asked for each cause.
type waitingSets struct {
	// wanted has the place that each set waits for, by the set's hash.
	wanted map[string]decide.Place
	// order has the hashes of those sets, and of some sets that have since left.
	order map[decide.Cause][]string
}

func newWaitingSets() waitingSets {
	return waitingSets{wanted: map[string]decide.Place{}, order: map[decide.Cause][]string{}}
}

func (w waitingSets) len() int { return len(w.wanted) }

func (w waitingSets) causes() []decide.Cause { return slices.Collect(maps.Keys(w.order)) }

func (w waitingSets) add(set string, place decide.Place) {
	if w.wanted[set] != place {
		w.wanted[set] = place
		w.order[place.Cause] = append(w.order[place.Cause], set)
	}
}

func (w waitingSets) remove(set string) { delete(w.wanted, set) }

func (w waitingSets) removeOwner(owner object.ID) {
	maps.DeleteFunc(w.wanted, func(_ string, place decide.Place) bool { return place.Owner == owner })
}

// pop removes the first n sets that wait for cause, and returns their owners.
func (w waitingSets) pop(cause decide.Cause, n int) (owners []object.ID) {
	order := w.order[cause]
	for ; len(order) > 0; order = order[1:] {
		place, waits := w.wanted[order[0]]
		if !waits || place.Cause != cause {
			continue
		}
		if len(owners) == n {
			break
		}
		owners = append(owners, place.Owner)
		w.remove(order[0])
	}
	w.order[cause] = order
	if len(order) == 0 {
		delete(w.order, cause)
	}
	return owners
}
