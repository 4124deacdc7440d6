package reconcile

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/status"
)

const (
	// freeRewrites are made at once. The pause before each further one doubles from the first to the longest.
	freeRewrites             = 3
	firstPause, longestPause = time.Second, time.Minute
)

// A backoff slows down a write that another writer keeps undoing, as an older build
// of the operator does while the two overlap. The zero value is ready to use.
type backoff struct {
	mu   sync.Mutex
	last map[Request]lastWrite
}

type lastWrite struct {
	uid        types.UID
	generation int64
	at         time.Time
	edit       status.Edit
	// rewrites counts the writes in a row that found the one before them undone.
	rewrites int
}

// undone reports whether the fields that w set have other values in current. It
// does not count after a change of the spec, or after a long time.
func (w lastWrite) undone(obj client.Object, current any, now time.Time) bool {
	return w.uid == obj.GetUID() && w.generation == obj.GetGeneration() && now.Sub(w.at) < 2*longestPause && !w.edit.HoldsIn(current)
}

// remaining returns how long a write must wait. current is the part of obj that it would change, as decoded JSON.
func (b *backoff) remaining(obj client.Object, current any, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := b.last[requestFor(obj)]
	if last.rewrites < freeRewrites || !last.undone(obj, current, now) {
		return 0
	}
	pause := min(firstPause<<min(last.rewrites-freeRewrites, 16), longestPause)
	return max(0, pause-now.Sub(last.at))
}

// record notes a write that took a part of obj from before to after.
func (b *backoff) record(obj client.Object, before, after any, now time.Time) {
	write := lastWrite{uid: obj.GetUID(), generation: obj.GetGeneration(), at: now, edit: status.EditOf(before, after)}
	b.mu.Lock()
	defer b.mu.Unlock()
	if last := b.last[requestFor(obj)]; last.undone(obj, before, now) {
		write.rewrites = last.rewrites + 1
	}
	if b.last == nil {
		b.last = map[Request]lastWrite{}
	}
	b.last[requestFor(obj)] = write
}

func (b *backoff) forget(req Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.last, req)
}
