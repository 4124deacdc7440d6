package live

import (
	"slices"
	"sync"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// retention is how long a set with no object left is remembered, unless a loop says that its owner is gone.
const retention = time.Minute

// A Memory is what this process knows about one set. Losing it costs time, and
// at most one write that changes nothing per object.
type Memory struct {
	// Notes belong to the pass that has the memory open.
	Notes

	view *View
	turn sync.Mutex // held from Open to Close

	mu            sync.Mutex
	set           member.Set
	seen          map[object.ID]*sighting
	pending       map[slot]struct{} // changes during a pass, to judge when it ends
	expiry        *time.Timer
	busy, expired bool
}

// Open returns the memory of set, once no other pass has it open.
func (v *View) Open(set member.Set) *Memory {
	for {
		m := v.memoryOf(set)
		m.turn.Lock()
		m.mu.Lock()
		expired := m.expired
		if m.set.Owner.UID != set.Owner.UID {
			m.Notes, m.set.Owner.UID = Notes{}, set.Owner.UID
		}
		m.set.Owner.APIVersion, m.busy = set.Owner.APIVersion, true
		m.mu.Unlock()
		if !expired {
			return m
		}
		m.turn.Unlock()
	}
}

func (v *View) memoryOf(set member.Set) *Memory {
	v.mu.Lock()
	defer v.mu.Unlock()
	m := v.memories[set.Hash]
	if m == nil {
		m = &Memory{view: v, set: set, seen: map[object.ID]*sighting{}}
		if v.memories[set.Hash] = m; set.Name != "" {
			v.namedSets[set.Owner.ID] = append(v.namedSets[set.Owner.ID], m)
		}
	}
	return m
}

// Close ends the pass, and wakes the owner for whatever changed behind its back.
// Judging only now is what keeps the pass's own writes from waking it.
func (m *Memory) Close() {
	defer m.turn.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	for at := range m.pending {
		m.judge(at)
	}
	m.busy, m.pending = false, nil
	m.expireIfEmpty()
}

// Sketch returns a copy of m for a pass that must leave no trace. It needs no Close.
func (m *Memory) Sketch() *Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	sketch := &Memory{Notes: m.Notes, view: m.view, set: m.set, seen: make(map[object.ID]*sighting, len(m.seen))}
	for id, s := range m.seen {
		sketch.seen[id] = new(*s)
	}
	return sketch
}

func (m *Memory) empty() bool {
	for _, s := range m.seen {
		if !s.gone {
			return false
		}
	}
	return true
}

func (m *Memory) expireIfEmpty() {
	switch {
	case m.expired || !m.empty():
	case m.expiry == nil:
		m.expiry = time.AfterFunc(retention, func() { m.expire(m.empty) })
	default:
		m.expiry.Reset(retention)
	}
}

// expire takes m out of its view, if no pass has it open and due holds.
func (m *Memory) expire(due func() bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.busy || !due() {
		return
	}
	if m.expired = true; m.expiry != nil {
		m.expiry.Stop()
	}
	v, owner := m.view, m.set.Owner.ID
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.memories[m.set.Hash] == m {
		delete(v.memories, m.set.Hash)
	}
	if v.namedSets[owner] = slices.DeleteFunc(v.namedSets[owner], func(other *Memory) bool { return other == m }); len(v.namedSets[owner]) == 0 {
		delete(v.namedSets, owner)
	}
}

// forget drops all that is remembered for an owner that is gone.
func (v *View) forget(owner object.ID) {
	unnamed := member.NewSet(v.Manager, "", member.Owner{ID: owner})
	v.mu.Lock()
	memories := append([]*Memory{v.memories[unnamed.Hash]}, v.namedSets[owner]...)
	v.mu.Unlock()
	for _, m := range memories {
		if m != nil {
			m.expire(func() bool { return true })
		}
	}
	if s := v.current(); s != nil {
		s.absent.leave(owner)
	}
}
