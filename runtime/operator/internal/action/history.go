package action

import (
	"errors"
	"maps"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/rivalry"
)

var (
	// A step that has failed pauses at once. One that has succeeded may rightly be needed again soon.
	afterFailure = rivalry.Backoff{FreeWrites: 1, LongestPause: time.Minute}
	afterSuccess = rivalry.Backoff{FreeWrites: 5, LongestPause: time.Minute}
)

// retention is how long a step is remembered. It is longer than any streak lasts without a further attempt.
const retention = 3 * time.Minute

var errAskedAgain = errors.New("it is asked for again and again, although it succeeds")

// A history is what an owner's recent steps came to. Losing it only ends their backoff.
type history struct {
	generation int64
	steps      map[string]attempts
	// unfinished describes a call that has outlasted its context, and returned is closed when that call returns.
	unfinished string
	returned   <-chan struct{}
}

// attempts are the recent ones of one step.
type attempts struct {
	all, failed rivalry.Streak
	last        time.Time
	// trouble is nil unless the step has failed, or keeps being asked for.
	trouble error
}

type historyKey struct{}

// historyOf returns the owner's history, which begins anew with each generation.
func historyOf(memory pass.Memory, generation int64, now time.Time) *history {
	h := pass.Recall[*history](memory, historyKey{})
	if h == nil {
		h = &history{steps: map[string]attempts{}}
		memory.Store(historyKey{}, h)
	}
	maps.DeleteFunc(h.steps, func(_ string, a attempts) bool { return h.generation != generation || now.Sub(a.last) > retention })
	h.generation = generation
	return h
}

// pause returns how long the step must still wait.
func (a attempts) pause(now time.Time) time.Duration {
	return max(afterSuccess.Remaining(a.all, now), afterFailure.Remaining(a.failed, now))
}

// then returns the attempts after a further one, which ended with err.
func (a attempts) then(err error, now time.Time) attempts {
	if err != nil {
		return attempts{all: a.all, failed: afterFailure.Extend(a.failed, now), last: now, trouble: err}
	}
	next := attempts{all: afterSuccess.Extend(a.all, now), last: now}
	if next.pause(now) > 0 {
		next.trouble = errAskedAgain
	}
	return next
}

// isCalling reports whether the unfinished call is still under way.
func (h *history) isCalling() bool {
	if h.returned == nil {
		return false
	}
	select {
	case <-h.returned:
		h.returned = nil
		return false
	default:
		return true
	}
}
