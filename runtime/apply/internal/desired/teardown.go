package desired

import (
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// Teardown is what a set's objects cannot say about the deletion of their owner.
type Teardown struct {
	// OtherHooks says that the owner may have delete hooks that are not among the objects.
	OtherHooks bool
	// HasExternal says that the owner has resources outside the cluster, whose removal may need any dependent.
	HasExternal bool
	// LeavesData says that the set is known to leave data behind, whatever its objects are now.
	LeavesData bool
	// WasRead reports whether the renderer has read an object in this pass. It may be nil.
	WasRead func(object.ID) bool
}

// needs tells what each object of a set is still needed by when the owner's deletion begins.
type needs struct {
	preDelete, postDelete, external, data bool
	wasRead                               func(object.ID) bool
}

func needsOf(entries []Entry, known Teardown) needs {
	n := needs{preDelete: known.OtherHooks, external: known.HasExternal, data: known.LeavesData, wasRead: known.WasRead}
	for i := range entries {
		e := &entries[i]
		n.data = n.data || e.Applied() && e.Summary.LeavesData
		if e.Policy != nil && e.Policy.RunsAtTeardown() {
			n.preDelete = n.preDelete || slices.Contains(e.Policy.Phases, object.PreDelete)
			n.postDelete = true
		}
	}
	return n
}

func (n needs) of(s *Summary) object.Need {
	switch {
	case n.data && n.irreplaceable(s):
		return object.NeededByData
	case n.preDelete, n.postDelete && s.Policy.OutlastsPostDelete():
		return object.NeededByDeleteHooks
	case n.external:
		return object.NeededByActions
	}
	return ""
}

// irreplaceable reports whether s is a Secret whose values exist nowhere else, and whose own policy does not settle
// when it goes.
func (n needs) irreplaceable(s *Summary) bool {
	policy := s.Policy
	onlyForTeardown := policy.RunsAtTeardown() && len(policy.Phases.Running(false)) == 0
	goes := policy.Disposable || onlyForTeardown || slices.Contains(policy.HookDelete, object.HookSucceeded)
	if s.ID.GroupKind() != object.Secret || s.Kept || goes {
		return false
	}
	return policy.CreateOnly || policy.Irreplaceable || n.wasRead != nil && n.wasRead(s.ID)
}

// markNeeds takes the owner reference off each object that must outlast the start of the owner's deletion, and
// gives it back to each that no longer must.
func (s *Set) markNeeds(known Teardown) {
	n := needsOf(s.Entries, known)
	for i := range s.Entries {
		e := &s.Entries[i]
		if e.Summary == nil {
			continue
		}
		if n.irreplaceable(e.Summary) {
			s.HasIrreplaceable, s.KeepsIrreplaceable = true, n.data
		}
		if need := n.of(e.Summary); need != e.Summary.NeededBy {
			e.Err = s.setNeed(e, need)
		}
	}
}

func (s *Set) setNeed(e *Entry, need object.Need) error {
	whole, err := s.Object(e)
	if err != nil {
		return err
	}
	if whole, err = whole.withNeed(need); err != nil {
		return err
	}
	e.fresh, e.Summary, e.memoized = whole, whole.Summary, whole.Summary
	return nil
}
