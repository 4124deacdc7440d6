package live

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/crds"
)

// absences remembers which kinds are not served, so that an idle pass need not ask
// again, and which owners to wake when that may have changed.
type absences struct {
	start    sync.Mutex
	watching bool

	mu      sync.Mutex
	waiting map[schema.GroupVersionKind]sets.Set[object.ID]
}

// OptionalResource is like [View.Resource] for a kind that may be missing. If it
// is, owner is woken when a definition in its group changes.
func (v *View) OptionalResource(ctx context.Context, kind schema.GroupVersionKind, owner object.ID) (*object.Resource, error) {
	s := v.current()
	if s != nil && s.absent.join(kind, owner) {
		return nil, nil
	}
	resource, err := v.Resource(ctx, kind)
	if s == nil || resource != nil || err != nil {
		return resource, err
	}
	started, err := v.watchDefinitions(s)
	if err != nil {
		return nil, fmt.Errorf("its kind is not served, and waiting for it needs list and watch on customresourcedefinitions: %w", err)
	}
	if started { // The definition may have come just before the watch began.
		return v.OptionalResource(ctx, kind, owner)
	}
	s.absent.add(kind, owner)
	return nil, nil
}

func (v *View) watchDefinitions(s *session) (started bool, err error) {
	s.absent.start.Lock()
	defer s.absent.start.Unlock()
	if s.absent.watching {
		return false, nil
	}
	err = crds.Watch(s.ctx, v.cluster, func(group string) {
		for owner := range s.absent.reset(group) {
			v.WakeAfter(owner, 0)
		}
	})
	s.absent.watching = err == nil
	return err == nil, err
}

// join makes owner wait for kind, and reports true, if kind is known to be absent.
func (a *absences) join(kind schema.GroupVersionKind, owner object.ID) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	owners, absent := a.waiting[kind]
	if absent {
		owners.Insert(owner)
	}
	return absent
}

func (a *absences) add(kind schema.GroupVersionKind, owner object.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting[kind] = a.waiting[kind].Union(sets.New(owner))
}

func (a *absences) leave(owner object.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, owners := range a.waiting {
		owners.Delete(owner)
	}
}

// reset forgets what is absent from group, and returns who was waiting for it.
func (a *absences) reset(group string) sets.Set[object.ID] {
	a.mu.Lock()
	defer a.mu.Unlock()
	var owners sets.Set[object.ID]
	for kind, waiting := range a.waiting {
		if kind.Group == group {
			owners = owners.Union(waiting)
			delete(a.waiting, kind)
		}
	}
	return owners
}
