package decide

import (
	"cmp"
	"fmt"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/rivalry"
)

var repairBackoff = rivalry.Backoff{FreeWrites: 5, LongestPause: 5 * time.Minute}

// A Conflict is something that another writer keeps doing to an object. The zero Conflict is its deletion.
type Conflict struct {
	Path string
	// Manager is the other writer's, if that is known.
	Manager string
}

func (c Conflict) String() string {
	if c.Path == "" {
		return "another writer keeps deleting it"
	}
	return fmt.Sprintf("%s keeps changing %s", cmp.Or(c.Manager, "another writer"), c.Path)
}

// A Backoff spaces out the repairs of one conflict. The zero Backoff has seen none.
type Backoff struct {
	conflict Conflict
	repairs  rivalry.Streak
}

// repairsOf returns the repairs that a repair of c would follow. A deletion continues any conflict,
// since a rival that recreates the object is seen now as deleting it and now as changing it.
func (b Backoff) repairsOf(c Conflict) rivalry.Streak {
	var deletion Conflict
	if b.conflict == c || b.conflict == deletion || c == deletion {
		return b.repairs
	}
	return rivalry.Streak{}
}

// Wait returns how long to hold back before repairing c.
func (b Backoff) Wait(c Conflict, now time.Time) time.Duration {
	return repairBackoff.Remaining(b.repairsOf(c), now)
}

// Repaired returns the backoff after a repair of c.
func (b Backoff) Repaired(c Conflict, now time.Time) Backoff {
	return Backoff{conflict: c, repairs: repairBackoff.Extend(b.repairsOf(c), now)}
}

// repairing returns step as a repair of c, or a Wait if that has to be put off.
func (o Object) repairing(c Conflict, step Step) Step {
	if pause := o.Backoff.Wait(c, o.Now); pause > 0 && o.History.Sent == 0 {
		return Step{Kind: Wait, Reason: c.String(), Contested: true, RetryAfter: pause}
	}
	step.Repairs = &c
	return step
}
