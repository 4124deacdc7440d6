// Package tracker remembers each set between its passes, and wakes its owner when a
// dependent changes in a way that matters.
//
// A set's Memory belongs to whoever has checked it out: a pass, or a goroutine that
// judges watch events. The tracker's one lock guards only who that is, and what waits for them.
package tracker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
)

// retention is how long a set is remembered when no watch or loop will say that it is gone.
const retention = time.Minute

// Options configures a Tracker.
type Options struct {
	Manager ownership.Manager
	Checker *drift.Checker
	Health  health.Rules
	// WatchStatus lists the kinds whose every status change wakes the owner.
	WatchStatus []schema.GroupKind
	// Report is told of each wake-up, with the logger of the loop that is woken.
	Report func(logr.Logger, Wake)
}

// A Tracker follows the sets of one manager. It is safe for concurrent use.
type Tracker struct {
	options Options

	mu   sync.Mutex
	sets map[string]*Memory // by the hash of their set
	// named has the sets that have a name, by their owner.
	named map[object.ID][]*Memory
	loops loops
}

// New returns a Tracker that wakes nobody until a loop joins it.
func New(options Options) *Tracker {
	return &Tracker{options: options, sets: map[string]*Memory{}, named: map[object.ID][]*Memory{}}
}

// A turn is the part of a Memory that the tracker's lock guards.
type turn struct {
	checkedOut bool
	// waiting is closed when the memory is checked in. It is nil while nobody waits.
	waiting chan struct{}
	// pending are the objects that have changed while it was checked out.
	pending map[object.ID]pendingChange
	expiry  *time.Timer
	// forgotten says to drop the memory when it is checked in.
	forgotten bool
}

type pendingChange struct {
	store *target.Store
	// deleted is the last state of the object, if it has gone meanwhile. A hook's result may be in it.
	deleted *target.Snapshot
}

// CheckOut returns the memory of set, once nobody else has it. The caller must check it in.
func (t *Tracker) CheckOut(ctx context.Context, set ownership.Set) (*Memory, error) {
	m, err := t.awaitTurn(ctx, set)
	if err != nil {
		return nil, err
	}
	m.adaptTo(set.Owner)
	return m, nil
}

// Copy returns a copy of the memory of set, which a dry run may change freely. It is not checked in.
func (t *Tracker) Copy(ctx context.Context, set ownership.Set) (*Memory, error) {
	if !t.remembers(set) { // The owner may never be stored, and then nothing would forget it.
		return &Memory{Set: set, Objects: map[object.ID]*Observed{}}, nil
	}
	m, err := t.awaitTurn(ctx, set)
	if err != nil {
		return nil, err
	}
	defer t.CheckIn(m)
	copied := m.clone()
	copied.adaptTo(set.Owner)
	return copied, nil
}

func (t *Tracker) remembers(set ownership.Set) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sets[set.Hash] != nil
}

func (t *Tracker) awaitTurn(ctx context.Context, set ownership.Set) (*Memory, error) {
	for {
		m, free := t.tryCheckOut(set)
		if m != nil {
			return m, nil
		}
		select {
		case <-free:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (t *Tracker) tryCheckOut(set ownership.Set) (m *Memory, free <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m = t.sets[set.Hash]
	if m == nil {
		m = &Memory{Set: set, Objects: map[object.ID]*Observed{}}
		t.sets[set.Hash] = m
		if set.Name != "" {
			t.named[set.Owner.ID] = append(t.named[set.Owner.ID], m)
		}
	}
	if !m.checkedOut {
		m.checkedOut = true
		return m, nil
	}
	if m.waiting == nil {
		m.waiting = make(chan struct{})
	}
	return nil, m.waiting
}

// CheckIn gives m back, after waking its owner for whatever changed meanwhile.
// Judging only now is what keeps a pass's own writes from waking it.
func (t *Tracker) CheckIn(m *Memory) {
	for changes := t.takePendingOrRelease(m); changes != nil; changes = t.takePendingOrRelease(m) {
		for id, change := range changes {
			if why := t.options.judge(m, id, change); why.Cause != "" {
				t.wake(why)
			}
		}
	}
}

func (t *Tracker) takePendingOrRelease(m *Memory) (changes map[object.ID]pendingChange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changes, m.pending = m.pending, nil
	if changes != nil {
		return changes
	}
	m.checkedOut = false
	if m.waiting != nil {
		close(m.waiting)
		m.waiting = nil
	}
	switch {
	case m.forgotten:
		t.drop(m)
	case !t.mayExpire(m):
	case m.expiry != nil:
		m.expiry.Reset(retention)
	default:
		m.expiry = time.AfterFunc(retention, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			if !m.checkedOut && t.mayExpire(m) {
				t.drop(m)
			}
		})
	}
	return nil
}

func (t *Tracker) mayExpire(m *Memory) bool { return len(t.loops.running) == 0 || m.empty() }

// drop forgets m, or has that done when it is checked in.
func (t *Tracker) drop(m *Memory) {
	m.forgotten = true
	if m.checkedOut {
		return
	}
	if m.expiry != nil {
		m.expiry.Stop()
	}
	if t.sets[m.Set.Hash] == m {
		delete(t.sets, m.Set.Hash)
	}
	owner := m.Set.Owner.ID
	t.named[owner] = slices.DeleteFunc(t.named[owner], func(other *Memory) bool { return other == m })
	if len(t.named[owner]) == 0 {
		delete(t.named, owner)
	}
}

// Forget drops all that is remembered for an owner that is gone.
func (t *Tracker) Forget(owner object.ID) {
	unnamed := ownership.NewSet(t.options.Manager, "", ownership.Owner{ID: owner})
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range append([]*Memory{t.sets[unnamed.Hash]}, t.named[owner]...) {
		if m != nil {
			t.drop(m)
		}
	}
	for _, owners := range t.loops.awaiting {
		owners.Delete(owner)
	}
}

// NamedSets returns the names of the sets that are remembered for owner.
func (t *Tracker) NamedSets(owner object.ID) (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.named[owner] {
		names = append(names, m.Set.Name)
	}
	return names
}

// Changed routes a change to the set, or the two sets, that the object is labelled for.
func (t *Tracker) Changed(change target.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, obj := range []*target.Snapshot{change.Before, change.After} {
		if obj == nil {
			continue
		}
		m := t.sets[obj.Set()]
		if m == nil {
			if obj == change.Before {
				go t.judgeUnknown(change)
			}
			continue
		}
		if m.pending == nil {
			m.pending = map[object.ID]pendingChange{}
		}
		id := obj.ID(change.Store.Resource)
		pending := pendingChange{store: change.Store, deleted: m.pending[id].deleted}
		if change.After == nil {
			pending.deleted = change.Before
		}
		m.pending[id] = pending
		if !m.checkedOut {
			m.checkedOut = true
			go t.CheckIn(m) // Judging calls the user's HealthFunc, which must not hold up the watch.
		}
	}
}

// DeletedDuringPass returns the last state of an object that has gone since m was checked out, or nil.
func (t *Tracker) DeletedDuringPass(m *Memory, id object.ID) *target.Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	return m.pending[id].deleted
}
