package inputs

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/versions"
)

// A watchedSource is a Watcher during one pass over one owner.
type watchedSource struct {
	watcher    *Watcher
	owner      client.ObjectKey
	uid        types.UID
	generation int64

	mu     sync.Mutex // taken before the index's
	inputs sets.Set[input]
	// written are the objects that the pass has written, which a list that it begins later must show.
	written []objectID
	ended   bool
}

func (s *watchedSource) resource(ctx context.Context, gvk schema.GroupVersionKind) (*discovery.Resource, error) {
	kind, err := s.kind(ctx, gvk)
	if err != nil {
		return nil, err
	}
	return kind.resource, nil
}

// kind makes the kind itself an input if it is not served.
func (s *watchedSource) kind(ctx context.Context, gvk schema.GroupVersionKind) (*watchedKind, error) {
	kind, err := s.watcher.kind(ctx, gvk)
	if !meta.IsNoMatchError(err) {
		return kind, err
	}
	if _, err := s.add(input{kind: gvk}, nil); err != nil {
		return nil, err
	}
	return s.watcher.kind(ctx, gvk) // It may have come before the owner was in the index.
}

func (s *watchedSource) get(
	ctx context.Context, of *discovery.Resource, key client.ObjectKey, applied *Object,
) (*Object, error) {
	var found *Object
	named := input{kind: of.GroupVersionKind(), key: key}
	err := s.follow(ctx, named, nil, func(e *entry, watch *metawatch.Watch) error {
		// Should the applier's watch lag this one, no later event would say that its copy is outdated.
		watched := watch.State(key)
		if applied != nil && watched.Exists() && !versions.Older(applied.Version, watched.Version) {
			found = applied
			return nil
		}
		objects, err := s.watcher.load(ctx, of, e, watch)
		if len(objects) > 0 {
			found = objects[0]
		}
		return err
	})
	return found, err
}

func (s *watchedSource) list(ctx context.Context, of *discovery.Resource, q Query) ([]*Object, error) {
	kind, err := s.kind(ctx, of.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return inEachNamespace(of, q, kind.namespaces, func(q Query) (objects []*Object, err error) {
		err = s.follow(ctx, listInput(of, q), q.Selector, func(e *entry, watch *metawatch.Watch) error {
			objects, err = s.watcher.load(ctx, of, e, watch)
			return err
		})
		return objects, err
	})
}

func (s *watchedSource) lastChange(ctx context.Context, of *discovery.Resource) (last time.Time, err error) {
	all := Query{Selector: labels.Everything()}
	err = s.follow(ctx, listInput(of, all), all.Selector, func(e *entry, _ *metawatch.Watch) error {
		last = s.watcher.index.lastChange(e)
		return nil
	})
	return last, err
}

// follow enters an input in the index, so that any later change to it wakes the owner, and then calls read.
func (s *watchedSource) follow(
	ctx context.Context, in input, selector labels.Selector, read func(*entry, *metawatch.Watch) error,
) error {
	kind, err := s.kind(ctx, in.kind)
	if err != nil {
		return err
	}
	e, err := s.add(in, selector)
	if err != nil {
		return err
	}
	watch, err := s.watcher.watchFor(ctx, kind, in.key.Namespace)
	if err == nil {
		err = read(e, watch)
	}
	if meta.IsNoMatchError(err) {
		s.watcher.lose(kind)
	}
	return err
}

func (s *watchedSource) add(in input, selector labels.Selector) (*entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil, errPassOver
	}
	if s.inputs == nil {
		s.inputs = sets.New[input]()
	}
	s.inputs.Insert(in)
	return s.watcher.index.add(s.owner, in, selector, s.written), nil
}

func (s *watchedSource) invalidate(kind schema.GroupKind, key client.ObjectKey) {
	id := objectID{kind, key}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written = append(s.written, id)
	s.watcher.index.invalidate(s.owner, id)
}

func (s *watchedSource) answers() *answers {
	w := s.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if kept := w.answers[s.owner]; kept == nil || kept.uid != s.uid || kept.generation != s.generation {
		w.answers[s.owner] = &answers{uid: s.uid, generation: s.generation}
	}
	return w.answers[s.owner]
}

func (s *watchedSource) end(ownerExists bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	if !ownerExists {
		s.inputs = nil
	}
	s.watcher.index.retain(s.owner, s.inputs)
}
