package live

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A sighting is one object as a pass, or a wake-up, last saw it.
type sighting struct {
	resource *object.Resource
	last     *Snapshot
	health   health.Report
	// answer knows nothing until an object with the UID of last has been found up to date.
	answer drift.Answer
	// current says that last itself was.
	current, gone bool
	fight         *fight
	// replaced is the object that we deleted in order to create it anew.
	replaced *unstructured.Unstructured
}

// See notes that the pass has taken live into account, and returns its health.
func (m *Memory) See(resource *object.Resource, live *unstructured.Unstructured) health.Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.see(resource, live)
	s.health = m.view.Health.Of(live)
	return s.health
}

func (m *Memory) see(resource *object.Resource, live *unstructured.Unstructured) *sighting {
	id := object.IDOf(live)
	if s := m.seen[id]; s != nil && s.resource == resource && s.last.Version == live.GetResourceVersion() {
		s.gone = false
		return s
	}
	return m.note(resource, m.view.snapshot(resource, live))
}

// note makes now the last sighting of its object. The caller sets its health.
func (m *Memory) note(resource *object.Resource, now *Snapshot) *sighting {
	id := now.ID(resource)
	s := m.seen[id]
	if s == nil || s.resource != resource {
		s = &sighting{resource: resource}
		m.seen[id] = s
	} else if s.last.Birth != now.Birth {
		s.answer = drift.Answer{}
	}
	s.last, s.current, s.gone = now, false, false
	return s
}

// Unmoved reports whether neither live nor desired has changed since the one was
// found to be the other, and if so the object's health.
func (m *Memory) Unmoved(desired *object.Outline, live *Snapshot) (health.Report, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.seen[desired.ID]
	if s == nil || s.gone || !s.current || s.answer.Desired != desired || !s.last.is(live) || s.health.State == health.Terminating {
		return health.Report{}, false
	}
	return s.health, true
}

// Check says whether live, which the pass has seen, is up to date.
func (m *Memory) Check(desired *object.Desired, live *unstructured.Unstructured) drift.Verdict {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.see(desired.Resource, live)
	verdict, answer := m.view.Checker.Check(desired, live, s.answer)
	if s.current = verdict.Current(); s.current {
		s.answer, s.replaced = answer, nil
	}
	return verdict
}

// Accept notes that the server has answered a write of desired with live.
func (m *Memory) Accept(desired *object.Desired, live *unstructured.Unstructured) {
	answer := m.view.Checker.Accept(desired, live)
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.see(desired.Resource, live)
	s.answer, s.current, s.replaced = answer, true, nil
}

// Replacing notes that old is about to be deleted in order to be created anew.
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
func (m *Memory) Last(id object.ID) *Snapshot {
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
	birth := BirthOf(uid)
	for _, s := range m.seen {
		if s.last.Birth == birth {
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
