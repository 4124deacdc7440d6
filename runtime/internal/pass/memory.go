package pass

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Memories holds the [Memory] of each of a loop's owners. The zero value is ready to use.
type Memories struct {
	mu      sync.Mutex
	byOwner map[types.NamespacedName]remembered
}

type remembered struct {
	uid    types.UID
	values map[any]any
}

// Of returns the memory of an owner. It holds nothing from an earlier owner of the same name.
func (m *Memories) Of(owner types.NamespacedName, uid types.UID) Memory {
	return Memory{all: m, owner: owner, uid: uid}
}

// Forget drops the memory of an owner that is gone.
func (m *Memories) Forget(owner types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byOwner, owner)
}

// A Memory keeps values for one owner from pass to pass, under keys that work as a context's do.
// The zero Memory keeps nothing. It is safe for concurrent use.
type Memory struct {
	all   *Memories
	owner types.NamespacedName
	uid   types.UID
}

// Recall returns the value that is stored under key, or the zero T.
func Recall[T any](m Memory, key any) T {
	var value T
	m.locked(func(values map[any]any) { value, _ = values[key].(T) })
	return value
}

// Store keeps value under key.
func (m Memory) Store(key, value any) {
	if m.all == nil {
		return
	}
	m.all.mu.Lock()
	defer m.all.mu.Unlock()
	if m.all.byOwner == nil {
		m.all.byOwner = map[types.NamespacedName]remembered{}
	}
	if kept := m.all.byOwner[m.owner]; kept.values == nil || kept.uid != m.uid {
		m.all.byOwner[m.owner] = remembered{uid: m.uid, values: map[any]any{}}
	}
	m.all.byOwner[m.owner].values[key] = value
}

// Delete drops the value under key.
func (m Memory) Delete(key any) {
	m.locked(func(values map[any]any) { delete(values, key) })
}

// locked calls use with the owner's values, if it has any.
func (m Memory) locked(use func(values map[any]any)) {
	if m.all == nil {
		return
	}
	m.all.mu.Lock()
	defer m.all.mu.Unlock()
	if kept, ok := m.all.byOwner[m.owner]; ok && kept.uid == m.uid {
		use(kept.values)
	}
}
