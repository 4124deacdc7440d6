package engine

import (
	"errors"
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// Namesakes are objects of a set that have one kind and name, and take turns as its live object: hooks for different
// phases, and at most one ordinary object. Their items share a state, as the items of one hook do. The first namesake
// is compared with the live object. That is the ordinary object if there is one, since it stays.

// joinNamesakes has the items of one name share a state, or refuses them. It reports whether all are good.
func (m *members) joinNamesakes() (good bool) {
	byID := map[object.ID][]*item{}
	for _, it := range m.desired {
		if it.failure == nil {
			byID[it.entry.ID] = append(byID[it.entry.ID], it)
		}
	}
	good = true
	for id, items := range byID {
		if !slices.ContainsFunc(items, func(it *item) bool { return it.entry != items[0].entry }) {
			continue
		}
		if surplus := firstClash(items); surplus != nil {
			surplus.refuse(terminal.Mark(errors.New("it is in the set twice")))
			good = false
			continue
		}
		first := slices.MinFunc(items, func(a, b *item) int { return precedence(a) - precedence(b) })
		for _, it := range items {
			it.state, it.repeat = first.state, it != first
		}
		first.namesakes, m.byID[id] = items, first
	}
	return good
}

// firstClash returns the first item that cannot share its name with one before it, or nil.
func firstClash(items []*item) *item {
	for i, it := range items {
		clashes := func(earlier *item) bool {
			return earlier.entry != it.entry && !decide.MayShareName(earlier.entry.Policy, it.entry.Policy)
		}
		if slices.ContainsFunc(items[:i], clashes) {
			return it
		}
	}
	return nil
}

func precedence(it *item) int {
	switch {
	case !it.entry.Applied():
		return 2
	case it.phase != "":
		return 1
	}
	return 0
}

// hasTurn reports whether the decoded desired object is the item's own, and not a namesake's.
func (it *item) hasTurn() bool { return it.work.entry == nil || it.work.entry == it.entry }

// takeTurn makes the decoded desired object the item's own.
func (m *members) takeTurn(it *item) error {
	if it.hasTurn() {
		return nil
	}
	want, err := m.set.Object(it.entry)
	if err == nil {
		it.work.want, it.work.entry = want, it.entry
	}
	return err
}
