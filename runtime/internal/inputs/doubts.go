package inputs

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// doubts are the signs that a pass would have gone differently a moment later.
type doubts struct {
	// unanswered says that a read failed or a list was empty, and unpolled that a poll was not made.
	unanswered, unpolled bool
	// created are the objects that the pass itself creates if they are missing.
	created sets.Set[objectID]
}

// Creates says that the pass itself creates an object, so the object's absence is no missing input.
// A key with no namespace may be in the owner's.
func (in *Inputs) Creates(kind schema.GroupKind, key client.ObjectKey) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.doubts.created == nil {
		in.doubts.created = sets.New[objectID]()
	}
	in.doubts.created.Insert(objectID{kind, key})
	if key.Namespace == "" {
		in.doubts.created.Insert(objectID{kind, client.ObjectKey{Namespace: in.namespace, Name: key.Name}})
	}
}

// Complete reports whether the pass has got all that it asked for: no read has failed or missed, no
// list was empty, and no poll was left out. Otherwise an input may be on its way that mends a failure.
func (in *Inputs) Complete() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for id, v := range in.views {
		if v.object == nil && !in.doubts.created.Has(id) {
			return false
		}
	}
	return !in.doubts.unanswered && !in.doubts.unpolled
}

// Asked names each object that the pass has read or looked for, in order.
func (in *Inputs) Asked() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	names := make([]string, 0, len(in.views))
	for id := range in.views {
		names = append(names, id.String())
	}
	slices.Sort(names)
	return names
}

// Polled reports whether the pass has asked for a poll that could not be made.
func (in *Inputs) Polled() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.doubts.unpolled
}

// doubtIf notes a request that got no answer.
func (in *Inputs) doubtIf(unanswered bool) {
	if !unanswered {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.doubts.unanswered = true
}
