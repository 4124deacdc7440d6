package inputs

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

// discoveryLag is how long discovery is given to stop listing a resource that is no longer served.
const discoveryLag = time.Second

// A watchedKind is a kind that some owner has read, for as long as it is served.
type watchedKind struct {
	resource *discovery.Resource
	// namespaces are those in which it may be watched, or just metav1.NamespaceAll.
	namespaces []string
	// watches are by namespace, and guarded by the watcher's lock.
	watches map[string]*pendingWatch

	life context.Context //nolint:containedctx // It is the lifetime of the watches.
	stop context.CancelFunc
}

// A pendingWatch has its other fields set once done is closed.
type pendingWatch struct {
	done  chan struct{}
	watch *metawatch.Watch
	err   error
}

// kind returns a kind. If that is not served, the error satisfies meta.IsNoMatchError, and the
// owners that have the kind itself as an input are woken when it is. Until then the server is not asked again.
func (w *Watcher) kind(ctx context.Context, gvk schema.GroupVersionKind) (*watchedKind, error) {
	w.mu.Lock()
	kind, awaited := w.kinds[gvk], w.awaited.Has(gvk)
	w.mu.Unlock()
	switch {
	case kind != nil:
		return kind, nil
	case awaited:
		return nil, discovery.NotServed(gvk)
	}

	resource, err := w.client.kinds.Served(ctx, gvk)
	if meta.IsNoMatchError(err) && w.beginAwaiting(gvk) {
		w.await(gvk)
	}
	if err != nil {
		return nil, err
	}
	return w.addKind(resource), nil
}

// WatchAhead starts the watches of a kind that passes are expected to read, so that their first lists
// overlap the loop's. It returns at once, and leaves a kind that is missing or forbidden to its first reader.
func (w *Watcher) WatchAhead(gvk schema.GroupVersionKind) {
	go func() {
		resource, _ := w.client.kinds.Resource(w.life, gvk)
		if resource == nil {
			return
		}
		kind := w.addKind(resource)
		for _, namespace := range kind.namespaces {
			w.startWatch(kind, namespace)
		}
	}()
}

func (w *Watcher) addKind(resource *discovery.Resource) *watchedKind {
	gvk := resource.GroupVersionKind()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.kinds[gvk] != nil {
		return w.kinds[gvk]
	}
	kind := &watchedKind{
		resource: resource, namespaces: []string{metav1.NamespaceAll}, watches: map[string]*pendingWatch{},
	}
	if resource.Namespaced {
		kind.namespaces = CachedNamespaces(w.cluster.GetCache(), gvk)
	}
	kind.life, kind.stop = context.WithCancel(w.life)
	w.kinds[gvk] = kind
	return kind
}

// beginAwaiting reports whether the caller is the first to find the kind missing, and so must await it.
func (w *Watcher) beginAwaiting(gvk schema.GroupVersionKind) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	first := !w.awaited.Has(gvk)
	w.awaited.Insert(gvk)
	return first
}

func (w *Watcher) await(gvk schema.GroupVersionKind) {
	w.client.kinds.AwaitOrPoll(w.life, gvk, func() {
		w.mu.Lock()
		w.awaited.Delete(gvk)
		w.mu.Unlock()
		w.wake(w.index.reset(gvk), gvk.Kind, "the kind is now served")
	})
}

// lose stops watching a kind that is no longer served in its version, and wakes all who read it.
func (w *Watcher) lose(kind *watchedKind) {
	gvk := kind.resource.GroupVersionKind()
	w.mu.Lock()
	current := w.kinds[gvk] == kind
	if current {
		delete(w.kinds, gvk)
	}
	w.mu.Unlock()
	if !current {
		return
	}
	kind.stop()
	w.client.kinds.Forget(kind.resource)
	if w.beginAwaiting(gvk) {
		time.AfterFunc(discoveryLag, func() { w.await(gvk) })
	}
	w.wake(w.index.reset(gvk), gvk.Kind, "the kind is no longer served")
}

// watchFor returns a watch that covers namespace. A manager that caches all
// namespaces may have rights to this kind in only some, and then each gets its own watch.
func (w *Watcher) watchFor(ctx context.Context, kind *watchedKind, namespace string) (*metawatch.Watch, error) {
	w.mu.Lock()
	_, hasOwnWatch := kind.watches[namespace]
	w.mu.Unlock()
	if hasOwnWatch || slices.Contains(kind.namespaces, namespace) {
		return w.open(ctx, kind, namespace)
	}
	if !slices.Contains(kind.namespaces, metav1.NamespaceAll) {
		return nil, fmt.Errorf("its namespace is not among those of the manager's cache, which are %q", kind.namespaces)
	}
	watch, err := w.open(ctx, kind, metav1.NamespaceAll)
	if apierrors.IsForbidden(err) {
		return w.open(ctx, kind, namespace)
	}
	return watch, err
}

// open returns the watch of kind in namespace. The watch outlives ctx, which limits only the wait for it.
func (w *Watcher) open(ctx context.Context, kind *watchedKind, namespace string) (*metawatch.Watch, error) {
	pending := w.startWatch(kind, namespace)
	select {
	case <-pending.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	err := pending.err
	if err == nil {
		err = pending.watch.Err()
	}
	if err != nil {
		return nil, w.client.explain(kind.resource, err)
	}
	return pending.watch, nil
}

// startWatch starts the watch of kind in namespace, unless it is started.
func (w *Watcher) startWatch(kind *watchedKind, namespace string) *pendingWatch {
	w.mu.Lock()
	defer w.mu.Unlock()
	pending := kind.watches[namespace]
	if pending == nil {
		pending = &pendingWatch{done: make(chan struct{})}
		kind.watches[namespace] = pending
		go w.connect(kind, namespace, pending)
	}
	return pending
}

func (w *Watcher) connect(kind *watchedKind, namespace string, pending *pendingWatch) {
	defer close(pending.done)
	resource := kind.resource.GroupVersionResource
	pending.watch, pending.err = w.metadata.Watch(kind.life, resource, namespace, w.listener(kind))
	if pending.err == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(kind.watches, namespace)
}
