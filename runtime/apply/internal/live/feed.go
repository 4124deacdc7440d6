package live

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A feed holds the newest known state of each object in one watch. It is the store
// of a client-go reflector, and also takes the server's answers to our own requests,
// which an informer's store cannot. So it never lags a write of ours.
type feed struct {
	resource *object.Resource
	notify   func(change)
	// warm is closed by warmed, when the first list has come or is no longer worth waiting for.
	warm   chan struct{}
	warmed func()

	mu      sync.RWMutex
	objects map[types.NamespacedName]*Snapshot
	bySet   map[string][]*Snapshot
	// buried has the last version of each object that we know to be gone, until the watch says so too.
	buried   map[types.NamespacedName]string
	position string // the resourceVersion that the watch has reached; empty until it has synced
	refusal  error
}

// A change is a step of one object in a feed. Either side may be nil.
type change struct {
	feed          *feed
	before, after *Snapshot
}

func newFeed(resource *object.Resource, notify func(change)) *feed {
	warm := make(chan struct{})
	return &feed{
		resource: resource, notify: notify, warm: warm, warmed: sync.OnceFunc(func() { close(warm) }),
		objects: map[types.NamespacedName]*Snapshot{}, bySet: map[string][]*Snapshot{}, buried: map[types.NamespacedName]string{},
	}
}

func (f *feed) get(key types.NamespacedName) *Snapshot {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.objects[key]
}

func (f *feed) labelled(set string) (objects []*Snapshot, synced bool, err error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Clone(f.bySet[set]), f.position != "", f.refusal
}

func (f *feed) all() []*Snapshot {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Collect(maps.Values(f.objects))
}

// refuse makes reads fail with err, or work again if it is nil.
func (f *feed) refuse(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refusal = err
}

// put takes an object from the server's answer.
func (f *feed) put(obj *Snapshot) {
	f.edit(func() []change {
		if f.position == "" || object.Older(f.position, obj.Version) {
			f.upsert(obj)
		}
		// The watch may have passed over the object's whole life, so the answer is news either way.
		return []change{{feed: f, after: obj}}
	})
}

// bury hides an object that is gone or has left the watch, unless a successor is already here.
func (f *feed) bury(key types.NamespacedName, version string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if known := f.version(key); known != "" && !object.Older(version, known) {
		f.drop(key)
		f.buried[key] = version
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
	f.edit(func() []change { return f.remove(f.advance(item).NamespacedName) })
	return nil
}

// Replace implements cache.ReflectorStore.
func (f *feed) Replace(items []any, resourceVersion string) error {
	defer f.warmed()
	f.edit(func() (changes []change) {
		unlisted := sets.KeySet(f.objects).Union(sets.KeySet(f.buried))
		for _, item := range items {
			obj := snapshotOf(item)
			unlisted.Delete(obj.NamespacedName)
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

func (f *feed) advance(item any) *Snapshot {
	obj := snapshotOf(item)
	f.position = obj.Version
	return obj
}

// version returns the newest that is known of key, or "".
func (f *feed) version(key types.NamespacedName) string {
	if obj := f.objects[key]; obj != nil {
		return obj.Version
	}
	return f.buried[key]
}

func (f *feed) upsert(obj *Snapshot) []change {
	if known := f.version(obj.NamespacedName); obj.Version == known || object.Older(obj.Version, known) {
		return nil
	}
	old := f.drop(obj.NamespacedName)
	f.objects[obj.NamespacedName], f.bySet[obj.set] = obj, append(f.bySet[obj.set], obj)
	return []change{{f, old, obj}}
}

// remove drops an object that the watch has passed without.
func (f *feed) remove(key types.NamespacedName) []change {
	if object.Older(f.position, f.version(key)) {
		return nil
	}
	if old := f.drop(key); old != nil {
		return []change{{feed: f, before: old}}
	}
	return nil
}

// drop forgets key, and returns the object that it had, or nil.
func (f *feed) drop(key types.NamespacedName) *Snapshot {
	delete(f.buried, key)
	old := f.objects[key]
	if old == nil {
		return nil
	}
	delete(f.objects, key)
	i := slices.Index(f.bySet[old.set], old)
	if f.bySet[old.set] = slices.Delete(f.bySet[old.set], i, i+1); len(f.bySet[old.set]) == 0 {
		delete(f.bySet, old.set)
	}
	return old
}
