// Package target is the cluster that holds the dependents. It reads them, from watches
// where it can, and has two executors: one that writes, and one that makes dry runs.
package target

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/apiserver"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pack"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Options configures a Cluster.
type Options struct {
	Manager ownership.Manager
	// Namespaces are the only ones that are read. Empty means all.
	Namespaces []string
	// ListOnce says to answer from one list of each kind, although nothing is watched.
	ListOnce bool
}

// An Observer is told what the watches see.
type Observer interface {
	// Changed must return at once, and must not use the Store.
	Changed(Change)
	// MarkChanged is like Changed, for a workload that is or was marked. It has nil for a workload that is not.
	MarkChanged(before, after *decide.MarkedWorkload)
	// Lost says that a store no longer follows its objects: because their kind is gone, or the server forbids it.
	Lost(store *Store, kindGone bool)
}

// A Cluster reads one manager's objects: from watches while it is watching, and otherwise
// from the server. It is safe for concurrent use.
type Cluster struct {
	*apiserver.Client
	manager  ownership.Manager
	listOnce bool
	observer Observer
	packers  pack.Packers
	watches  watches
	// listing keeps plans that start together from each listing a kind.
	listing sync.Mutex
}

// New returns a Cluster that is not watching yet. It sends no request.
func New(server *apiserver.Client, options Options, observer Observer) *Cluster {
	c := &Cluster{Client: server, manager: options.Manager, listOnce: options.ListOnce, observer: observer}
	c.watches = watches{
		namespaces: options.Namespaces, observer: observer, follow: c.follow,
		stores: map[scope]*Store{}, firstLists: map[scope]chan struct{}{},
	}
	return c
}

// WatchUntil lets the cluster watch what it reads, until ctx ends. With nil, it forgets those watches.
func (c *Cluster) WatchUntil(ctx context.Context) { c.watches.until(ctx) }

// Watch starts to watch a resource before anything reads it.
func (c *Cluster) Watch(of *discovery.Resource) {
	for _, namespace := range c.watches.namespacesOf(of) {
		c.watches.watch(scope{*of, namespace})
	}
}

// Watches reports whether the watches of all resources have been started.
func (c *Cluster) Watches(resources []*discovery.Resource) bool {
	for _, of := range resources {
		for _, namespace := range c.watches.namespacesOf(of) {
			if c.watches.storeOf(of, namespace) == nil {
				return false
			}
		}
	}
	return true
}

// A Query asks for the objects of a resource that carry a set's label: its members, and perhaps copies of them.
type Query struct {
	Resource *discovery.Resource
	Set      *ownership.Set
	// Fresh says to ask the server, and not a watch.
	Fresh bool
	// OnlyWatched says not to ask the server in place of a watch that has yet to get its first list.
	OnlyWatched bool
	// Uses reports whether the set has objects in a namespace. Where it has none, it does not
	// matter that the namespace cannot be read, as it cannot once it has been deleted with its Role.
	Uses func(namespace string) bool
}

// Labelled answers a Query.
func (c *Cluster) Labelled(ctx context.Context, q Query) (all []*Snapshot, err error) {
	for _, namespace := range c.watches.namespacesOf(q.Resource) {
		in := scope{*q.Resource, namespace}
		switch objects, err := c.labelled(ctx, in, q); {
		case err == nil && all == nil:
			all = objects
		case err == nil:
			all = append(all, objects...)
		case namespace == metav1.NamespaceAll || !apierrors.IsForbidden(err) || q.Uses(namespace):
			return nil, err
		default:
			c.watches.watch(in) // Its store remembers the refusal, so that idle passes need not ask again.
		}
	}
	return all, nil
}

func (c *Cluster) labelled(ctx context.Context, in scope, q Query) ([]*Snapshot, error) {
	ours := q.Set.Manager == c.manager
	if ours && !q.Fresh {
		watched := c.watches.storeOf(&in.resource, in.namespace) != nil
		if !watched {
			defer c.watches.awaitFirstList(ctx, in)()
		}
		if objects, known, err := c.stored(ctx, in, q.Set.Hash); known || err != nil || watched && q.OnlyWatched {
			return objects, err
		}
	}
	objects, err := c.listWatcher(in, selectorOf(q.Set.Manager)+","+wellknown.SetLabel+"="+q.Set.Hash).all(ctx)
	if err != nil {
		return nil, err
	}
	if store := c.watches.watch(in); store != nil && ours && !c.listOnce {
		for _, obj := range objects {
			store.put(obj)
		}
	}
	return objects, nil
}

// stored returns a set's objects if the store of a scope knows them.
func (c *Cluster) stored(ctx context.Context, in scope, set string) (objects []*Snapshot, known bool, err error) {
	store := c.watches.storeOf(&in.resource, in.namespace)
	if store == nil && c.listOnce {
		store, err = c.listIntoStore(ctx, in)
	}
	if store == nil {
		return nil, false, err
	}
	select {
	case <-store.warm:
	default: // A select of two channels costs an idle pass more than the rest of this function.
		select {
		case <-store.warm:
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
	return store.labelled(set)
}

func (c *Cluster) listIntoStore(ctx context.Context, in scope) (*Store, error) {
	c.listing.Lock()
	defer c.listing.Unlock()
	if store := c.watches.storeOf(&in.resource, in.namespace); store != nil {
		return store, nil
	}
	objects, err := c.listWatcher(in, selectorOf(c.manager)).all(ctx)
	if err != nil {
		return nil, err
	}
	store := newStore(new(in.resource), func(Change) {})
	for _, obj := range objects {
		store.insert(obj)
	}
	store.position = "0"
	store.warmed()
	c.watches.add(in, store)
	return store, nil
}

// HashLabelled returns the [Hash] of the objects of resources that carry a set's label, if the watches know them all.
func (c *Cluster) HashLabelled(resources []*discovery.Resource, set string) (all same.Sum, known bool) {
	for _, of := range resources {
		for _, namespace := range c.watches.namespacesOf(of) {
			store := c.watches.storeOf(of, namespace)
			if store == nil {
				return 0, false
			}
			sum, known := store.hash(set)
			if !known {
				return 0, false
			}
			all += sum
		}
	}
	return all, true
}

// Cached returns the object if a watch holds it, and otherwise nil.
func (c *Cluster) Cached(of *discovery.Resource, key types.NamespacedName) *Snapshot {
	if store := c.watches.storeOf(of, key.Namespace); store != nil {
		return store.Get(key)
	}
	return nil
}

// Held is Cached for a caller that can wait for a new watch's first list. If the cluster lists each
// kind once, and mayList is set, it makes that list.
func (c *Cluster) Held(
	ctx context.Context, of *discovery.Resource, key types.NamespacedName, mayList bool,
) (*Snapshot, error) {
	namespaces := c.watches.namespacesOf(of)
	in := scope{*of, key.Namespace}
	if slices.Contains(namespaces, metav1.NamespaceAll) {
		in.namespace = metav1.NamespaceAll
	}
	if !slices.Contains(namespaces, in.namespace) || !mayList && c.watches.storeOf(of, key.Namespace) == nil {
		return nil, nil
	}
	if _, known, err := c.stored(ctx, in, ""); !known || err != nil {
		return nil, ctx.Err() // The pass reports a kind that it cannot list, if it needs that.
	}
	return c.Cached(of, key), nil
}

// Fetch reads an object from the server. It returns nil if there is none.
func (c *Cluster) Fetch(
	ctx context.Context, of *discovery.Resource, key types.NamespacedName,
) (*unstructured.Unstructured, error) {
	cached := c.Cached(of, key)
	objects := c.Dynamic.Resource(of.GroupVersionResource).Namespace(key.Namespace)
	obj, err := objects.Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case err == nil:
		return obj, c.note(of, obj)
	case !apierrors.IsNotFound(err):
		return nil, fmt.Errorf("get %s: %w", of.GroupResource(), err)
	case cached != nil:
		c.watches.hide(of, key, cached.Version)
	}
	return nil, nil
}

// Snapshot packs an answer of the server. If a watch holds the same version, it shares that snapshot.
func (c *Cluster) Snapshot(of *discovery.Resource, answer *unstructured.Unstructured) (*Snapshot, error) {
	held := c.Cached(of, client.ObjectKeyFromObject(answer))
	if held.Is(&Snapshot{UID: answer.GetUID(), Version: answer.GetResourceVersion()}) {
		return held, nil
	}
	data, err := json.Marshal(answer.Object)
	if err != nil {
		return nil, err
	}
	return newSnapshot(c.packers.For(of.GroupKind()), data), nil
}

// note stores what the server has just answered, so that a watch which lags is never believed over it.
func (c *Cluster) note(of *discovery.Resource, answer *unstructured.Unstructured) error {
	store := c.watches.storeOf(of, answer.GetNamespace())
	if store == nil {
		return nil
	}
	if object.Label(answer, wellknown.ManagerLabel) != c.manager.Slug {
		store.hide(client.ObjectKeyFromObject(answer), answer.GetResourceVersion())
		return nil
	}
	snapshot, err := c.Snapshot(of, answer)
	if err == nil {
		store.put(snapshot)
	}
	return err
}
