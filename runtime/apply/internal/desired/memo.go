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

// A memoWriter makes the next Memo from the last.
type memoWriter struct {
	Memo
	kept    []memoEntry
	changed bool
}

type memoEntry struct {
	sum     same.Sum
	summary *Summary
}

func (m Memo) open(inherited map[string]string, size int) memoWriter {
	if !maps.Equal(inherited, m.inherited) {
		m = Memo{inherited: inherited}
	}
	return memoWriter{Memo: m, kept: make([]memoEntry, 0, size)}
}

func (w *memoWriter) keep(sum same.Sum, summary *Summary) {
	w.changed = w.changed || w.summaries[sum] != summary
	w.kept = append(w.kept, memoEntry{sum, summary})
}

func (w *memoWriter) close() Memo {
	if w.changed || len(w.kept) != len(w.summaries) {
		w.summaries = make(map[same.Sum]*Summary, len(w.kept))
		for _, entry := range w.kept {
			w.summaries[entry.sum] = entry.summary
		}
	}
	return w.Memo
}
