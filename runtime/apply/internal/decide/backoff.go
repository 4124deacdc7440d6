package decide

import (
	"cmp"
	"fmt"
	"time"
)

const (
	// freeRepairs is how many repairs of one field in a row are made at once.
	freeRepairs = 5
	// resetAfter is how long a repair must last, beyond the pause that follows it, to end the backoff.
	resetAfter = time.Minute

	firstPause   = time.Second
	longestPause = 5 * time.Minute
)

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
	repairs  int
	last     time.Time
}

func (b Backoff) pause() time.Duration {
	if b.repairs < freeRepairs {
		return 0
	}
	const enoughDoublings = 16
	return min(firstPause<<min(b.repairs-freeRepairs, enoughDoublings), longestPause)
}

// continues reports whether c is the conflict that was last repaired. A deletion continues
// any, since a rival that recreates the object is seen now as deleting it and now as changing it.
func (b Backoff) continues(c Conflict, now time.Time) bool {
	return (b.conflict == c || b.conflict == Conflict{} || c == Conflict{}) && now.Sub(b.last) <= b.pause()+resetAfter
}

// Wait returns how long to hold back before repairing c.
func (b Backoff) Wait(c Conflict, now time.Time) time.Duration {
	if !b.continues(c, now) {
		return 0
	}
	return max(b.last.Add(b.pause()).Sub(now), 0)
}

// Repaired returns the backoff after a repair of c.
func (b Backoff) Repaired(c Conflict, now time.Time) Backoff {
	if !b.continues(c, now) {
		b.repairs = 0
	}
	return Backoff{conflict: c, repairs: b.repairs + 1, last: now}
}

// repairing returns step as a repair of c, or a Wait if that has to be put off.
func (o Object) repairing(c Conflict, step Step) Step {
	if pause := o.Backoff.Wait(c, o.Now); pause > 0 && o.History.Sent == 0 {
		return Step{Kind: Wait, Reason: c.String(), Contested: true, RetryAfter: pause}
	}
	step.Repairs = &c
	return step
}
