// Package tracked wakes an owner when an object that its last pass read has changed.
//
// A kind is watched as names and resourceVersions only. An object's content is
// fetched once for each version, and kept while some owner reads it.
package tracked

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An input is an object that an owner depends on. It need not exist. One with no
// name stands for all objects of the kind, in its namespace if it has one.
type input struct {
	kind schema.GroupVersionKind
	key  client.ObjectKey
}

// An index says which owners depend on which inputs.
type index struct {
	mu      sync.Mutex
	byOwner map[client.ObjectKey][]input
	byInput map[input]*entry
}

func (x *index) add(owner client.ObjectKey, in input) *entry {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.byInput[in]
	if e == nil {
		e = newEntry()
		x.byInput[in] = e
	}
	if !e.owners.Has(owner) {
		e.owners.Insert(owner)
		x.byOwner[owner] = append(x.byOwner[owner], in)
	}
	return e
}

// retain drops the inputs of owner that are not in keep.
func (x *index) retain(owner client.ObjectKey, keep sets.Set[input]) {
	x.mu.Lock()
	defer x.mu.Unlock()
	kept := slices.DeleteFunc(x.byOwner[owner], func(in input) bool {
		if keep.Has(in) {
			return false
		}
		if x.byInput[in].owners.Delete(owner).Len() == 0 {
			delete(x.byInput, in)
		}
		return true
	})
	if len(kept) == 0 {
		delete(x.byOwner, owner)
	} else {
		x.byOwner[owner] = kept
	}
}

func (x *index) owners(in input) []client.ObjectKey {
	x.mu.Lock()
	defer x.mu.Unlock()
	if e := x.byInput[in]; e != nil {
		return e.owners.UnsortedList()
	}
	return nil
}

// changed notes an event of the watch, and returns the owners to wake.
func (x *index) changed(in input) []client.ObjectKey {
	x.mu.Lock()
	defer x.mu.Unlock()
	e := x.byInput[in]
	if e == nil {
		return nil
	}
	e.events.Add(1)
	e.lastEvent.Store(new(time.Now()))
	return e.owners.UnsortedList()
}

// written notes a write by this process.
func (x *index) written(in input) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if e := x.byInput[in]; e != nil {
		e.writes.Add(1)
	}
}
