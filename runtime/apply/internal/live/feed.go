package live

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A feed holds the newest known state of each object in one watch. It is the store
// of a client-go reflector, and also takes the server's answers to our own requests,
// which an informer's store cannot. So it never lags a write of ours.
type feed struct {
	resource object.Resource
	notify   func(change)

	mu       sync.RWMutex
	entries  map[types.NamespacedName]entry
	bySet    map[string]members
	position string // the resourceVersion that the watch has reached; empty until it has synced
	refusal  error
}

type members map[types.NamespacedName]*unstructured.Unstructured

// An entry with no object is one that we know to be gone, although the watch has yet to say so.
type entry struct {
	obj             *unstructured.Unstructured
	resourceVersion string
}

// A change is a step of one object in a feed. Either side may be nil.
type change struct {
	feed          *feed
	before, after *unstructured.Unstructured
}

func newFeed(resource object.Resource, notify func(change)) *feed {
	return &feed{
		resource: resource, notify: notify,
		entries: map[types.NamespacedName]entry{}, bySet: map[string]members{},
	}
}

func (f *feed) get(key types.NamespacedName) *unstructured.Unstructured {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.entries[key].obj
}

func (f *feed) labelled(set string) (objects []*unstructured.Unstructured, synced bool, err error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	objects = make([]*unstructured.Unstructured, 0, len(f.bySet[set]))
	for _, obj := range f.bySet[set] {
		objects = append(objects, obj)
	}
	return objects, f.position != "", f.refusal
}

func (f *feed) all() (objects []*unstructured.Unstructured) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, set := range f.bySet {
		objects = slices.AppendSeq(objects, maps.Values(set))
	}
	return objects
}

// refuse makes reads fail with err, or work again if it is nil.
func (f *feed) refuse(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refusal = err
}

// put takes an object from the server's answer.
func (f *feed) put(obj *unstructured.Unstructured) {
	f.edit(func() []change {
		if f.position == "" || object.Older(f.position, obj.GetResourceVersion()) {
			f.upsert(obj)
		}
		// The watch may have passed over the object's whole life, so the answer is news either way.
		return []change{{feed: f, after: obj}}
	})
}

// bury hides an object that is gone or has left the watch, unless a successor is already here.
func (f *feed) bury(was *unstructured.Unstructured) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := keyOf(object.IDOf(was))
	if old, ok := f.entries[key]; ok && !object.Older(was.GetResourceVersion(), old.resourceVersion) {
		f.set(key, &entry{resourceVersion: was.GetResourceVersion()})
	}
}

// Add implements cache.ReflectorStore.
func (f *feed) Add(item any) error { return f.Update(item) }

// Update implements cache.ReflectorStore.
func (f *feed) Update(item any) error {
	f.edit(func() []change { return f.upsert(f.advance(item)) })
	return nil
}

// Delete implements cache.ReflectorStore.
func (f *feed) Delete(item any) error {
	f.edit(func() []change { return f.remove(keyOf(object.IDOf(f.advance(item)))) })
	return nil
}

// Replace implements cache.ReflectorStore.
func (f *feed) Replace(items []any, resourceVersion string) error {
	f.edit(func() (changes []change) {
		unlisted := sets.KeySet(f.entries)
		for _, item := range items {
			obj := f.advance(item)
			unlisted.Delete(keyOf(object.IDOf(obj)))
			changes = append(changes, f.upsert(obj)...)
		}
		f.position = resourceVersion
		for key := range unlisted {
			changes = append(changes, f.remove(key)...)
		}
		return changes
	})
	return nil
}

// Resync implements cache.ReflectorStore.
func (*feed) Resync() error { return nil }

// edit runs fn under the lock, and reports its changes outside it.
func (f *feed) edit(fn func() []change) {
	f.mu.Lock()
	changes := fn()
	f.mu.Unlock()
	for _, c := range changes {
		f.notify(c)
	}
}

func (f *feed) advance(item any) *unstructured.Unstructured {
	obj := item.(*unstructured.Unstructured) // The reflector checks the type.
	f.position = obj.GetResourceVersion()
	return obj
}

func (f *feed) upsert(obj *unstructured.Unstructured) []change {
	key, version := keyOf(object.IDOf(obj)), obj.GetResourceVersion()
	old := f.entries[key]
	if version == old.resourceVersion || object.Older(version, old.resourceVersion) {
		return nil
	}
	f.set(key, &entry{obj, version})
	return []change{{f, old.obj, obj}}
}

// remove drops an entry that the watch has passed without.
func (f *feed) remove(key types.NamespacedName) []change {
	old := f.entries[key]
	if object.Older(f.position, old.resourceVersion) {
		return nil
	}
	if f.set(key, nil); old.obj == nil {
		return nil
	}
	return []change{{feed: f, before: old.obj}}
}

func (f *feed) set(key types.NamespacedName, e *entry) {
	if old := f.entries[key].obj; old != nil {
		set := object.Label(old, object.SetLabel)
		if delete(f.bySet[set], key); len(f.bySet[set]) == 0 {
			delete(f.bySet, set)
		}
	}
	if e == nil {
		delete(f.entries, key)
		return
	}
	if f.entries[key] = *e; e.obj != nil {
		set := object.Label(e.obj, object.SetLabel)
		if f.bySet[set] == nil {
			f.bySet[set] = members{}
		}
		f.bySet[set][key] = e.obj
	}
}
