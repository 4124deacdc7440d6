package target

import (
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// watches holds the Store of each scope that is watched. It is safe for concurrent use.
type watches struct {
	namespaces []string
	observer   Observer
	// follow fills a new store until its context ends.
	follow func(context.Context, scope, *Store)

	mu sync.RWMutex
	// watching is the lifetime of the watches, or nil.
	watching context.Context //nolint:containedctx // Passes start watches that outlive them.
	stores   map[scope]*Store
	// firstLists has a channel for each scope, which is closed when its first list has been answered.
	firstLists map[scope]chan struct{}
}

var allNamespaces = []string{metav1.NamespaceAll}

// A scope is what one watch covers.
type scope struct {
	resource  discovery.Resource
	namespace string
}

func (w *watches) namespacesOf(of *discovery.Resource) []string {
	if !of.Namespaced || len(w.namespaces) == 0 {
		return allNamespaces
	}
	return w.namespaces
}

// storeOf returns the store that would hold an object, or nil.
func (w *watches) storeOf(of *discovery.Resource, namespace string) *Store {
	if len(w.namespaces) == 0 {
		namespace = metav1.NamespaceAll
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.stores[scope{*of, namespace}]
}

// watch returns the store of a scope, whose watch it starts if need be, or nil if nothing is watched.
func (w *watches) watch(in scope) *Store {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watching != nil && w.stores[in] == nil {
		w.stores[in] = newStore(new(in.resource), w.observer.Changed)
		w.stores[in].notifyMark = w.observer.MarkChanged
		go w.follow(w.watching, in, w.stores[in])
	}
	return w.stores[in]
}

func (w *watches) unwatch(in scope, store *Store) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stores[in] == store {
		delete(w.stores, in)
	}
}

// awaitFirstList lets one pass ask the server about a scope that is not watched yet, which
// starts the watch, while the others wait for that. The caller must call done when it has its answer.
func (w *watches) awaitFirstList(ctx context.Context, in scope) (done func()) {
	w.mu.Lock()
	first, taken := w.firstLists[in]
	if !taken && w.watching != nil {
		first = make(chan struct{})
		w.firstLists[in] = first
	}
	w.mu.Unlock()
	switch {
	case taken:
		select {
		case <-first:
		case <-ctx.Done():
		}
	case first != nil:
		return func() { close(first) }
	}
	return func() {}
}

func (w *watches) hide(of *discovery.Resource, key types.NamespacedName, version string) {
	if store := w.storeOf(of, key.Namespace); store != nil {
		store.hide(key, version)
	}
}

func (w *watches) until(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watching = ctx
	clear(w.stores)
}

// add takes a store that was filled once, and that no watch follows.
func (w *watches) add(in scope, store *Store) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stores[in] = store
}

func (w *watches) all() []*Store {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return slices.Collect(maps.Values(w.stores))
}
