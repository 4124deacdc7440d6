package engine

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// Some objects are served in two groups, as an Event is in the core group and in
// events.k8s.io. Only their UID shows that both are one.

// sameKindInTwoGroups reports whether two of resources could serve the same objects.
func sameKindInTwoGroups(resources []*discovery.Resource) bool {
	return slices.ContainsFunc(resources, func(a *discovery.Resource) bool {
		isTwin := func(b *discovery.Resource) bool { return a.Kind == b.Kind && a.Group != b.Group }
		return slices.ContainsFunc(resources, isTwin)
	})
}

// checkDistinct fails an item whose object the set has already named under another group.
func (m *members) checkDistinct() (good bool) {
	byUID := make(map[types.UID]*item, len(m.desired))
	for _, it := range m.desired {
		if first := byUID[it.uid()]; first != nil && it.uid() != "" && !it.repeat {
			it.refuse(terminal.Mark(errors.New("it is in the set twice, also as " + first.entry.ID.Key())))
			return false
		}
		byUID[it.uid()] = it
	}
	return true
}

// dropDuplicates removes the prune candidates that are desired objects, seen under another group.
func (m *members) dropDuplicates() {
	if len(m.candidates) == 0 {
		return
	}
	wanted := sets.New[types.UID]()
	for _, it := range m.desired {
		wanted.Insert(it.uid())
	}
	m.candidates = slices.DeleteFunc(m.candidates, func(it *item) bool {
		if wanted.Has(it.uid()) {
			delete(m.byID, it.entry.ID)
		}
		return wanted.Has(it.uid())
	})
}
