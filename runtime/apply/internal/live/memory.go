package live

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// retention is how long a set with no object left is remembered.
const retention = time.Minute

// A Memory is what this process knows about one set. Losing it costs time, and
// at most one write that changes nothing per object.
type Memory struct {
	// Notes belong to the pass that has the memory open.
	Notes

	view *View
	turn sync.Mutex // held from Open to Close

	mu      sync.Mutex
	set     member.Set
	busy    bool
	seen    map[object.ID]*sighting
	pending map[slot]struct{} // changes during a pass, to judge when it ends
	expiry  *time.Timer
	expired bool
}

// A sighting is one object as a pass, or a wake-up, last saw it.
type sighting struct {
	resource object.Resource
	last     *unstructured.Unstructured
	gone     bool
	health   health.Report

	desired *object.Desired // nil until the object has been found up to date
	answer  drift.Answer
	fight   fight
	// replaced is the object that we deleted in order to create it anew.
	replaced *unstructured.Unstructured
}

// Open returns the memory of set, once no other pass has it open.
func (v *View) Open(set member.Set) *Memory {
	for {
		v.mu.Lock()
		m := v.memories[set.Hash]
		if m == nil {
			m = &Memory{view: v, set: set, seen: map[object.ID]*sighting{}, pending: map[slot]struct{}{}}
			v.memories[set.Hash] = m
		}
		v.mu.Unlock()

		m.turn.Lock()
		m.mu.Lock()
		expired := m.expired
		if m.set.Owner.UID != set.Owner.UID {
			m.Notes = Notes{}
		}
		m.set, m.busy = set, true
		m.mu.Unlock()
		if !expired {
			return m
		}
		m.turn.Unlock()
	}
}

// Close ends the pass, and wakes the owner for whatever changed behind its back.
// Judging only now is what keeps the pass's own writes from waking it.
func (m *Memory) Close() {
	defer m.turn.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.busy = false
	for at := range m.pending {
		m.judge(at)
	}
	clear(m.pending)
	m.expireIfEmpty()
}

// Sketch returns a copy of m for a pass that must leave no trace. It needs no Close.
func (m *Memory) Sketch() *Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	sketch := &Memory{Notes: m.Notes, view: m.view, set: m.set, seen: map[object.ID]*sighting{}}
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
	case !m.empty():
	case m.expiry == nil:
		m.expiry = time.AfterFunc(retention, m.expire)
	default:
		m.expiry.Reset(retention)
	}
}

func (m *Memory) expire() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.busy || !m.empty() {
		return
	}
	m.expired = true
	m.view.mu.Lock()
	defer m.view.mu.Unlock()
	if m.view.memories[m.set.Hash] == m {
		delete(m.view.memories, m.set.Hash)
	}
}

// See notes that the pass has taken live into account, and returns its health.
func (m *Memory) See(resource object.Resource, id object.ID, live *unstructured.Unstructured) health.Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.see(resource, id, live).health
}

func (m *Memory) see(resource object.Resource, id object.ID, live *unstructured.Unstructured) *sighting {
	s := m.seen[id]
	if s == nil || s.resource != resource {
		s = &sighting{resource: resource}
		m.seen[id] = s
	}
	if s.last != live {
		s.last, s.health = live, m.view.Health.Of(live)
	}
	s.gone = false
	return s
}

// Unmoved reports whether neither live nor desired has changed since the one was
// found to be the other, and if so the object's health.
func (m *Memory) Unmoved(desired *object.Desired, live *unstructured.Unstructured) (health.Report, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.seen[desired.ID]
	if s == nil || s.gone || s.last != live || s.health.State == health.Terminating || !s.answer.Is(desired, live) {
		return health.Report{}, false
	}
	return s.health, true
}

// Check says whether live is up to date.
func (m *Memory) Check(desired *object.Desired, live *unstructured.Unstructured) drift.Verdict {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.check(m.see(desired.Resource, desired.ID, live), desired)
}

func (m *Memory) check(s *sighting, desired *object.Desired) drift.Verdict {
	verdict := m.view.Checker.Check(desired, s.last, s.answer)
	if verdict.Current() {
		s.desired, s.answer = desired, m.view.Checker.Accept(desired, s.last)
	}
	return verdict
}

// Accept notes that the server has answered a write of desired with live.
func (m *Memory) Accept(desired *object.Desired, live *unstructured.Unstructured) {
	answer := m.view.Checker.Accept(desired, live)
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.see(desired.Resource, desired.ID, live)
	s.desired, s.answer, s.replaced = desired, answer, nil
}

// Replacing notes that old has been deleted in order to be created anew.
func (m *Memory) Replacing(id object.ID, old *unstructured.Unstructured) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen[id].replaced = old
}

// Replaced returns the predecessor of an object that is being recreated, or nil.
func (m *Memory) Replaced(id object.ID) *unstructured.Unstructured {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.seen[id]; s != nil {
		return s.replaced
	}
	return nil
}

// Gone notes that the pass has deleted the object, so its going is no news.
func (m *Memory) Gone(id object.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.seen[id]; s != nil {
		s.gone = true
	}
}

// Last returns the object as it was last seen, even if it has since gone, or nil.
func (m *Memory) Last(id object.ID) *unstructured.Unstructured {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.seen[id]; s != nil {
		return s.last
	}
	return nil
}

// Knows reports whether the object with this UID has been a member, under any identity.
func (m *Memory) Knows(uid types.UID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.seen {
		if s.last.GetUID() == uid {
			return true
		}
	}
	return false
}

// Forget stops watching over an object.
func (m *Memory) Forget(id object.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.seen, id)
}

// Retain forgets every object that keep rejects.
func (m *Memory) Retain(keep func(object.ID) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.seen, func(id object.ID, _ *sighting) bool { return !keep(id) })
}
