package desired

import (
	"maps"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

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

// lookUp returns a nil Summary for an object that is new.
func (w *memoWriter) lookUp(obj client.Object) (same.Sum, *Summary, error) {
	sum, err := same.Hash(obj)
	return sum, w.summaries[sum], err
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
