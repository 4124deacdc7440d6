package target

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/versions"
)

// A Store holds the newest known state of each object in one watch.
//
// It is the store of a client-go reflector, and also takes the server's answers to our
// own requests, so it never lags a write of ours. client-go's MutationCache does that for
// writes only, and cannot hide an object that we have deleted.
type Store struct {
	// Resource is what the watch covers.
	Resource *discovery.Resource

	// notify is called under the lock, so that no reader sees a change that has not been reported.
	notify func(Change)
	// notifyMark is called likewise, with nil for a workload that is not marked. It may be nil itself.
	notifyMark func(before, after *decide.MarkedWorkload)
	// warm is closed by warmed, when the first list has come or is no longer worth waiting for.
	warm   chan struct{}
	warmed func()

	mu      sync.RWMutex
	objects map[types.NamespacedName]*Snapshot
	bySet   map[string][]*Snapshot
	// marked has the workloads that hold a place among the paced rollouts.
	marked map[types.NamespacedName]*decide.MarkedWorkload
	// tombstones have the last version of each object that we know to be gone, until the watch says so too.
	tombstones map[types.NamespacedName]string
	// answered has the objects that the server has told us about since a list began. It is nil between lists.
	answered sets.Set[types.NamespacedName]
	// position is the resourceVersion that the watch has reached. It is empty until the first list.
	position string
	// forbidden is the server's refusal to list or watch.
	forbidden error
}

// A Change is a step of one object in a Store. Either side may be nil.
type Change struct {
	Store         *Store
	Before, After *Snapshot
}

func newStore(of *discovery.Resource, notify func(Change)) *Store {
	warm := make(chan struct{})
	return &Store{
		Resource: of, notify: notify, warm: warm, warmed: sync.OnceFunc(func() { close(warm) }),
		objects: map[types.NamespacedName]*Snapshot{}, bySet: map[string][]*Snapshot{},
		tombstones: map[types.NamespacedName]string{},
		marked:     map[types.NamespacedName]*decide.MarkedWorkload{},
	}
}

// Get returns the object with key, or nil.
func (s *Store) Get(key types.NamespacedName) *Snapshot {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[key]
}

// All returns every object.
func (s *Store) All() []*Snapshot {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.objects))
}

func (s *Store) labelled(set string) (objects []*Snapshot, synced bool, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.bySet[set]), s.position != "", s.forbidden
}

func (s *Store) appendMarked(all []decide.MarkedWorkload) []decide.MarkedWorkload {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, mark := range s.marked {
		all = append(all, *mark)
	}
	return all
}

func (s *Store) hash(set string) (sum same.Sum, known bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return Hash(s.bySet[set]), s.position != "" && s.forbidden == nil
}

// forbid makes reads fail with err, or work again if it is nil.
func (s *Store) forbid(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forbidden = err
	if err != nil {
		s.warmed()
	}
}

// put takes an object from an answer of the server.
func (s *Store) put(obj *Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.answered != nil {
		s.answered.Insert(obj.NamespacedName)
	}
	if s.position == "" || versions.Older(s.position, obj.Version) {
		s.upsert(obj)
	}
	// The watch may have passed over the object's whole life, so the answer is news either way.
	s.notify(Change{Store: s, After: obj})
}

// hide drops an object that is gone or has left the watch, unless a successor is already here.
func (s *Store) hide(key types.NamespacedName, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.version(key); known != "" && versions.Older(version, known) || known == "" && s.answered == nil {
		return
	}
	s.drop(key)
	if s.answered != nil {
		s.answered.Insert(key)
	}
	s.tombstones[key] = version
}

// version returns the newest that is known of key, or "".
func (s *Store) version(key types.NamespacedName) string {
	if obj := s.objects[key]; obj != nil {
		return obj.Version
	}
	return s.tombstones[key]
}

// upsert stores obj unless the same or a newer version is known.
func (s *Store) upsert(obj *Snapshot) (old *Snapshot, stored bool) {
	if !versions.MayFollow(obj.Version, s.version(obj.NamespacedName)) {
		return nil, false
	}
	return s.insert(obj), true
}

func (s *Store) insert(obj *Snapshot) (old *Snapshot) {
	old = s.unindex(obj.NamespacedName)
	s.objects[obj.NamespacedName], s.bySet[obj.Set()] = obj, append(s.bySet[obj.Set()], obj)
	s.setMark(obj.NamespacedName, obj.shared.Value().mark)
	return old
}

// drop forgets key, and returns the object that it had, or nil.
func (s *Store) drop(key types.NamespacedName) *Snapshot {
	s.setMark(key, nil)
	return s.unindex(key)
}

func (s *Store) setMark(key types.NamespacedName, mark *decide.MarkedWorkload) {
	before := s.marked[key]
	if before == nil && mark == nil {
		return
	}
	s.marked[key] = mark
	if mark == nil {
		delete(s.marked, key)
	}
	if s.notifyMark != nil {
		s.notifyMark(before, mark)
	}
}

func (s *Store) unindex(key types.NamespacedName) *Snapshot {
	delete(s.tombstones, key)
	old := s.objects[key]
	if old == nil {
		return nil
	}
	delete(s.objects, key)
	siblings := s.bySet[old.Set()]
	i := slices.Index(siblings, old)
	s.bySet[old.Set()] = slices.Delete(siblings, i, i+1)
	if len(siblings) == 1 {
		delete(s.bySet, old.Set())
	}
	return old
}
