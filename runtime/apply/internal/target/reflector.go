package target

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/relist"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/versions"
)

// A reflected is a Store as a client-go reflector fills it.
type reflected struct{ *Store }

func (r reflected) Add(item any) error { return r.Update(item) }

func (r reflected) Update(item any) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	obj := snapshotOf(item)
	r.position = obj.Version
	if old, stored := r.upsert(obj); stored {
		r.notify(Change{r.Store, old, obj})
	}
	return nil
}

func (r reflected) Delete(item any) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	obj := snapshotOf(item)
	r.position = obj.Version
	if !versions.Older(r.position, r.version(obj.NamespacedName)) {
		r.remove(obj.NamespacedName)
	}
	return nil
}

func (r reflected) beginList() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answered = sets.New[types.NamespacedName]()
}

// Replace takes the list for the truth even where its versions are older, as they are after
// etcd has been restored. Only what the server has answered since the list began can be newer.
func (r reflected) Replace(items []any, resourceVersion string) error {
	defer r.warmed()
	r.mu.Lock()
	defer r.mu.Unlock()
	unlisted := sets.KeySet(r.objects).Union(sets.KeySet(r.tombstones))
	for _, item := range items {
		obj := snapshotOf(item)
		key := obj.NamespacedName
		unlisted.Delete(key)
		if !obj.Is(r.objects[key]) && (!r.answered.Has(key) || versions.MayFollow(obj.Version, r.version(key))) {
			r.notify(Change{r.Store, r.insert(obj), obj})
		}
	}
	for key := range unlisted {
		if !r.answered.Has(key) || !versions.Older(resourceVersion, r.version(key)) {
			r.remove(key)
		}
	}
	r.position, r.answered = resourceVersion, nil
	return nil
}

func (reflected) Resync() error { return nil }

func (r reflected) remove(key types.NamespacedName) {
	if old := r.drop(key); old != nil {
		r.notify(Change{Store: r.Store, Before: old})
	}
}

// warmUp is how long passes wait for a new watch before each asks the server by
// itself. After a restart, that would be a list for every owner.
const warmUp = 2 * time.Second

// follow fills store until ctx ends or its kind is gone.
func (c *Cluster) follow(ctx context.Context, in scope, store *Store) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer store.warmed()
	defer time.AfterFunc(warmUp, store.warmed).Stop()

	// Any other error is the reflector's to retry; these two will not pass by themselves.
	check := func(verb string, err error) {
		switch {
		case apierrors.IsNotFound(err):
			cancel()
			c.Kinds.Forget(store.Resource)
			c.watches.unwatch(in, store)
			c.observer.Lost(store, true)
		case apierrors.IsForbidden(err):
			store.forbid(fmt.Errorf("%s %s: %w", verb, in.resource.GroupResource(), err))
			c.observer.Lost(store, false) // Each time, since the first refusal comes before any object.
		case err == nil && verb == "watch":
			store.forbid(nil)
		}
	}
	requests := c.listWatcher(in, selectorOf(c.manager))
	relist.Run(ctx, relist.Source{
		Name: in.resource.GroupResource().String(),
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.Continue == "" {
				reflected{store}.beginList()
			}
			list, err := requests.list(ctx, options)
			check("list", err)
			return list, err
		},
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			stream, err := requests.watch(ctx, options)
			check("watch", err)
			return stream, err
		},
	}, &watchItem{}, reflected{store})
}
