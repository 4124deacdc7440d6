package reconcile

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/rivalry"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/status"
)

// rewriteBackoff allows the first write, and three rewrites, at once.
var rewriteBackoff = rivalry.Backoff{FreeWrites: 4, LongestPause: time.Minute}

// A backoff slows down a write that another writer keeps undoing, as an older build
// of the operator does while the two overlap. The zero value is ready to use.
type backoff struct {
	mu   sync.Mutex
	last map[Request]lastWrite
}

type lastWrite struct {
	uid        types.UID
	generation int64
	edit       status.Edit
	streak     rivalry.Streak
}

// undoneStreak returns the streak that ends with w, if the fields that w set have other values
// in current. A change of the spec ends a streak.
func (w lastWrite) undoneStreak(obj client.Object, current any) rivalry.Streak {
	if w.uid != obj.GetUID() || w.generation != obj.GetGeneration() || w.edit.HoldsIn(current) {
		return rivalry.Streak{}
	}
	return w.streak
}

// remaining returns how long a write must wait. current is the part of obj that it would change, as decoded JSON.
func (b *backoff) remaining(obj client.Object, current any, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return rewriteBackoff.Remaining(b.last[requestFor(obj)].undoneStreak(obj, current), now)
}

// record notes a write that took a part of obj from before to after.
func (b *backoff) record(obj client.Object, before, after any, now time.Time) {
	write := lastWrite{uid: obj.GetUID(), generation: obj.GetGeneration(), edit: status.EditOf(before, after)}
	b.mu.Lock()
	defer b.mu.Unlock()
	write.streak = rewriteBackoff.Extend(b.last[requestFor(obj)].undoneStreak(obj, before), now)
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
