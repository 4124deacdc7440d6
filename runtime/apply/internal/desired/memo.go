package desired

import (
	"maps"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

// Given is the objects that the user has given to a pass, each hashed once.
type Given struct {
	objects []client.Object
	// sums has zero for an object that is nil.
	sums []same.Sum
}

// Take returns objects as Given.
func Take(objects []client.Object) Given {
	given := Given{objects: objects, sums: make([]same.Sum, len(objects))}
	for i, obj := range objects {
		if object.IsNil(obj) {
			continue
		}
		var err error
		if given.sums[i], err = same.Hash(obj); err != nil {
			given.sums[i] = tooDeep
		}
	}
	return given
}

// tooDeep stands for any object that nests too deeply to be hashed.
const tooDeep same.Sum = 1

// Sum stands for all the objects, in their order.
func (g Given) Sum() (all same.Sum) {
	for _, sum := range g.sums {
		all = all.Then(sum)
	}
	return all
}

// A Memo recognises the objects that the last pass was given, so that an idle pass need
// not convert them again: hashing an object costs a twentieth of that. It never changes.
type Memo struct {
	summaries map[same.Sum]*Summary
	// inherited are the owner's annotations that the summaries depend on.
	inherited map[string]string
}

// under returns m if its summaries hold under these annotations of the owner, and otherwise an empty Memo.
func (m Memo) under(inherited map[string]string) Memo {
	if maps.Equal(inherited, m.inherited) {
		return m
	}
	return Memo{inherited: inherited}
}

// next returns the Memo that recognises entries. That is m itself if nothing has changed.
func (m Memo) next(entries []Entry) Memo {
	changed := len(entries) != len(m.summaries)
	for i := range entries {
		changed = changed || m.summaries[entries[i].sum] != entries[i].memoized
	}
	if !changed {
		return m
	}
	m.summaries = make(map[same.Sum]*Summary, len(entries))
	for i := range entries {
		m.summaries[entries[i].sum] = entries[i].memoized
	}
	return m
}
