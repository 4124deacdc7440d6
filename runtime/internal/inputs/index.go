package inputs

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

// An index says which owners have which inputs.
type index struct {
	mu      sync.Mutex
	byOwner map[client.ObjectKey][]*entry
	byInput map[input]*entry
	lists   map[schema.GroupVersionKind]listIndex
	// versions has each version in which a kind has been read.
	versions map[schema.GroupKind]sets.Set[string]
}

func newIndex() index {
	return index{
		byOwner:  map[client.ObjectKey][]*entry{},
		byInput:  map[input]*entry{},
		lists:    map[schema.GroupVersionKind]listIndex{},
		versions: map[schema.GroupKind]sets.Set[string]{},
	}
}

func (x *index) locked(do func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	do()
}

// add gives owner an input, and returns its entry. written are the objects that the owner's pass has written so far.
func (x *index) add(owner client.ObjectKey, in input, selector labels.Selector, written []objectID) *entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.byInput[in]
	if e == nil {
		e = x.insert(in, selector)
	}
	if e.owners.Has(owner) {
		return e
	}
	e.owners.Insert(owner)
	x.byOwner[owner] = append(x.byOwner[owner], e)
	for _, id := range written {
		if in.mayInclude(id) {
			e.doubt(id.key, invalid)
		}
	}
	return e
}

func (x *index) insert(in input, selector labels.Selector) *entry {
	e := newEntry(in, selector)
	x.byInput[in] = e
	if x.versions[in.kind.GroupKind()] == nil {
		x.versions[in.kind.GroupKind()] = sets.New[string]()
	}
	x.versions[in.kind.GroupKind()].Insert(in.kind.Version)
	if in.isList {
		if x.lists[in.kind] == nil {
			x.lists[in.kind] = listIndex{}
		}
		x.lists[in.kind].add(e)
	}
	return e
}

// retain drops the inputs of owner that are not in keep, and the entries that no owner has any more.
func (x *index) retain(owner client.ObjectKey, keep sets.Set[input]) {
	x.mu.Lock()
	defer x.mu.Unlock()
	kept := slices.DeleteFunc(x.byOwner[owner], func(e *entry) bool {
		if keep.Has(e.input) {
			return false
		}
		x.release(owner, e)
		return true
	})
	if len(kept) == 0 {
		delete(x.byOwner, owner)
	} else {
		x.byOwner[owner] = kept
	}
}

func (x *index) release(owner client.ObjectKey, e *entry) {
	e.owners.Delete(owner)
	if e.owners.Len() > 0 {
		return
	}
	delete(x.byInput, e.input)
	if e.input.isList {
		x.lists[e.input.kind].remove(e)
	}
}

// changed notes an event of the watch, and returns the owners to wake.
func (x *index) changed(kind schema.GroupVersionKind, change metawatch.Change) []client.ObjectKey {
	x.mu.Lock()
	defer x.mu.Unlock()
	entries := x.lists[kind].affectedBy(change)
	if e := x.byInput[input{kind: kind, key: change.Key}]; e != nil {
		entries = append(entries, e)
	}
	for _, e := range entries {
		e.doubt(change.Key, changed)
		e.lastChange = time.Now()
	}
	return ownersOf(entries)
}

// relisted notes that a watch was down, and returns the owners of each input that it may have passed over.
func (x *index) relisted(kind schema.GroupVersionKind) map[input][]client.ObjectKey {
	x.mu.Lock()
	defer x.mu.Unlock()
	owners := map[input][]client.ObjectKey{}
	for in, e := range x.byInput {
		if in.kind == kind && e.invalidateUnconfirmed() {
			owners[in] = e.owners.UnsortedList()
		}
	}
	return owners
}

// reset notes that a kind has come or gone, and returns the owners of all its inputs.
func (x *index) reset(kind schema.GroupVersionKind) []client.ObjectKey {
	x.mu.Lock()
	defer x.mu.Unlock()
	var entries []*entry
	for in, e := range x.byInput {
		if in.kind == kind {
			e.invalidateAll()
			entries = append(entries, e)
		}
	}
	return ownersOf(entries)
}

// invalidate notes a write for owner. Other owners' lists learn of it from the watch.
func (x *index) invalidate(owner client.ObjectKey, id objectID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for version := range x.versions[id.kind] {
		if e := x.byInput[input{kind: id.kind.WithVersion(version), key: id.key}]; e != nil {
			e.doubt(id.key, invalid)
		}
	}
	for _, e := range x.byOwner[owner] {
		if e.input.isList && e.input.mayInclude(id) {
			e.doubt(id.key, invalid)
		}
	}
}

func (x *index) lastChange(e *entry) time.Time {
	x.mu.Lock()
	defer x.mu.Unlock()
	return e.lastChange
}

func ownersOf(entries []*entry) []client.ObjectKey {
	if len(entries) == 0 {
		return nil
	}
	owners := sets.New[client.ObjectKey]()
	for _, e := range entries {
		owners.Insert(e.owners.UnsortedList()...)
	}
	return owners.UnsortedList()
}
