// Package rivalry spaces out a write that another writer keeps undoing.
package rivalry

import "time"

const (
	firstPause = time.Second
	// resetAfter is how long a write must last, beyond the pause that follows it, to end a streak.
	resetAfter = time.Minute
)

// A Streak counts writes in a row, each of which was undone before the next. The zero Streak has none.
type Streak struct {
	writes int
	last   time.Time
}

// A Backoff allows some writes of a streak at once, and then doubles a pause that starts at a second.
type Backoff struct {
	FreeWrites   int
	LongestPause time.Duration
}

// Remaining returns how long the streak's next write must still wait.
func (b Backoff) Remaining(s Streak, now time.Time) time.Duration {
	return max(b.pause(s)-now.Sub(s.last), 0)
}

// Extend returns the streak after a further write, which begins a new streak if the last write has lasted.
func (b Backoff) Extend(s Streak, now time.Time) Streak {
	if b.Ended(s, now) {
		s = Streak{}
	}
	return Streak{writes: s.writes + 1, last: now}
}

// Ended reports whether the streak's last write has lasted, so that a further write would begin a new streak.
func (b Backoff) Ended(s Streak, now time.Time) bool { return now.Sub(s.last) > b.pause(s)+resetAfter }

func (b Backoff) pause(s Streak) time.Duration {
	if s.writes < b.FreeWrites {
		return 0
	}
	const enoughDoublings = 16
	return min(firstPause<<min(s.writes-b.FreeWrites, enoughDoublings), b.LongestPause)
}
