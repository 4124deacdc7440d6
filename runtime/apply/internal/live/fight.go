package live

import (
	"cmp"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

const (
	// patience is how many repairs of one field in a row are made at once.
	patience = 5
	// calm is how long a repair must last, beyond the pause that follows it, to end a fight.
	calm = time.Minute

	firstPause   = time.Second
	longestPause = 5 * time.Minute
)

// A fight is a run of repairs to one field of an object.
type fight struct {
	path, manager string
	repairs       int
	last          time.Time
}

func (f *fight) pause() time.Duration {
	if f.repairs < patience {
		return 0
	}
	const enoughDoublings = 16
	return min(firstPause<<min(f.repairs-patience, enoughDoublings), longestPause)
}

// wait returns how long to hold back before repairing d.
func (f *fight) wait(d drift.Drift, now time.Time) time.Duration {
	if f.path != d.Path || f.manager != d.Manager || now.Sub(f.last) > f.pause()+calm {
		*f = fight{path: d.Path, manager: d.Manager}
		return 0
	}
	return max(f.last.Add(f.pause()).Sub(now), 0)
}

// Truce returns how long to hold back from repairing an object that another writer
// keeps changing at d.
func (m *Memory) Truce(id object.ID, d drift.Drift) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.seen[id]
	f := *cmp.Or(s.fight, &fight{}) // A sketch shares the old one.
	s.fight = &f
	return f.wait(d, time.Now())
}

// Repaired counts a repair of the drift that Truce last allowed.
func (m *Memory) Repaired(id object.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.seen[id].fight
	f.repairs, f.last = f.repairs+1, time.Now()
}
