package action

import (
	"errors"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/rivalry"
)

var (
	// A step that has failed pauses at once. A step that has succeeded may rightly be needed again soon.
	afterFailure = rivalry.Backoff{FreeWrites: 1, LongestPause: time.Minute}
	afterSuccess = rivalry.Backoff{FreeWrites: 5, LongestPause: time.Minute}
)

var errAskedAgain = errors.New("it is asked for again and again, although it succeeds")

// A history is what an owner's recent steps came to. Losing it only ends their backoff.
type history struct {
	generation int64
	// steps are by their keys.
	steps map[string]attempts
	// refused is the version of an object to which the server last refused a change, as if it were outdated.
	refused objectVersion
	// lastCall is the latest step that called the author's function, and returned is closed when that has returned.
	lastCall Label
	returned <-chan struct{}
}

type objectVersion struct {
	uid     types.UID
	version string
}

// attempts sums up the recent attempts at one step.
type attempts struct {
	all, failed rivalry.Streak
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
	maps.DeleteFunc(h.steps, func(_ string, a attempts) bool { return h.generation != generation || a.over(now) })
	h.generation = generation
	return h
}

// pause returns how long the step must still wait.
func (a attempts) pause(now time.Time) time.Duration {
	return max(afterSuccess.Remaining(a.all, now), afterFailure.Remaining(a.failed, now))
}

// over reports whether the attempts are too long ago to bear on the next.
func (a attempts) over(now time.Time) bool {
	return afterSuccess.Ended(a.all, now) && afterFailure.Ended(a.failed, now)
}

// then returns the attempts after a further attempt, which ended with err.
func (a attempts) then(err error, now time.Time) attempts {
	if err != nil {
		return attempts{all: a.all, failed: afterFailure.Extend(a.failed, now), trouble: err}
	}
	next := attempts{all: afterSuccess.Extend(a.all, now)}
	if next.pause(now) > 0 {
		next.trouble = errAskedAgain
	}
	return next
}

// isCalling reports whether the last call has outlasted its context, and is still under way.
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
