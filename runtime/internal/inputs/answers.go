package inputs

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// firstPollRetry is how long the first error of a poll is kept. Each further error is kept twice as long.
const firstPollRetry = time.Second

// answers holds what the polls of one generation of an owner have answered.
type answers struct {
	uid        types.UID
	generation int64

	mu    sync.Mutex
	byKey map[string]*answer
}

// An answer is the result of one call of a poll's function.
type answer struct {
	// pass is the number of the pass that asked.
	pass uint64
	// earlierFailures counts the errors in a row before this answer.
	earlierFailures int
	// discarded is guarded by the lock of the answers.
	discarded bool

	// filled is closed once the fields below are set.
	filled chan struct{}
	value  any
	err    error
	at     time.Time
}

// expiry returns when the poll is to be asked again.
func (a *answer) expiry(every time.Duration) time.Time {
	if a.err == nil {
		return a.at.Add(every)
	}
	const enoughDoublings = 30
	return a.at.Add(min(firstPollRetry<<min(a.earlierFailures, enoughDoublings), every))
}

// take returns the answer for a pass. If mustAsk is set, the answer is new, and the caller must fill it.
func (s *answers) take(key string, pass uint64, every time.Duration, now time.Time) (a *answer, mustAsk bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.byKey[key]
	if last != nil && !last.discarded && (last.pass == pass || now.Before(last.expiry(every))) {
		return last, false
	}
	a = &answer{pass: pass, filled: make(chan struct{})}
	if last != nil && last.err != nil {
		a.earlierFailures = last.earlierFailures + 1
	}
	if s.byKey == nil {
		s.byKey = map[string]*answer{}
	}
	s.byKey[key] = a
	return a, true
}

// fill completes an answer. If the caller has cancelled the question, the answer says nothing and is not kept.
func (s *answers) fill(a *answer, value any, err error, cancelled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.value, a.err, a.at = value, err, time.Now()
	a.discarded = a.discarded || cancelled
	close(a.filled)
}

// discard has the next poll ask again. The answer stays, since the backoff goes on from it.
func (s *answers) discard(a *answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.discarded = true
}

// retain drops all answers but those under keys.
func (s *answers) retain(keys sets.Set[string]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byKey, func(key string, _ *answer) bool { return !keys.Has(key) })
}
