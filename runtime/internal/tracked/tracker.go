package tracked

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

// A Tracker holds the inputs of one loop's owners, and the watches on their kinds.
type Tracker struct {
	cluster   cluster.Cluster
	client    *metawatch.Client
	discovery *discovery.Kinds
	index     index
	// slots holds a *sync.Map of *atomic.Value for each owner that has asked for a [Slot].
	slots sync.Map

	// Start sets these before any pass.
	life context.Context //nolint:containedctx // It is the lifetime of watches that passes start.
	wake func(owner client.ObjectKey)

	mu    sync.Mutex // taken before the index's
	kinds map[schema.GroupVersionKind]*watchedKind
	// awaited are the kinds that were read and are not served.
	awaited sets.Set[schema.GroupVersionKind]
}

type watchedKind struct {
	*meta.RESTMapping
	// namespaces are those in which it may be watched, or just metav1.NamespaceAll.
	namespaces []string
	// watches are by namespace, and guarded by the tracker's lock.
	watches map[string]*pendingWatch
}

func (k *watchedKind) namespaced() bool { return k.Scope.Name() == meta.RESTScopeNameNamespace }

// A pendingWatch has its other fields set once done is closed.
type pendingWatch struct {
	done  chan struct{}
	watch *metawatch.Watch
	err   error
}

// New returns a tracker of objects in c. It sends no request.
func New(c cluster.Cluster) (*Tracker, error) {
	watches, err := metawatch.NewClient(c)
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.New(c)
	if err != nil {
		return nil, err
	}
	return &Tracker{
		discovery: kinds,
		awaited:   sets.New[schema.GroupVersionKind](),
		cluster:   c,
		client:    watches,
		index:     index{byOwner: map[client.ObjectKey][]input{}, byInput: map[input]*entry{}},
		kinds:     map[schema.GroupVersionKind]*watchedKind{},
	}, nil
}

// Start has the tracker call wake until ctx ends.
func (t *Tracker) Start(ctx context.Context, wake func(owner client.ObjectKey)) {
	t.life, t.wake = ctx, wake
}

// OwnersOf returns the owners whose last pass read an object, or referred to it.
func (t *Tracker) OwnersOf(gvk schema.GroupVersionKind, key client.ObjectKey) []client.ObjectKey {
	return t.index.owners(input{gvk, key})
}

func (t *Tracker) kind(gvk schema.GroupVersionKind) (*watchedKind, error) {
	t.mu.Lock()
	kind := t.kinds[gvk]
	t.mu.Unlock()
	if kind != nil {
		return kind, nil
	}
	mapping, err := t.cluster.GetRESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return nil, err
	}
	kind = &watchedKind{RESTMapping: mapping, namespaces: []string{metav1.NamespaceAll}, watches: map[string]*pendingWatch{}}
	if kind.namespaced() {
		kind.namespaces = CachedNamespaces(t.cluster.GetCache(), gvk)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kinds[gvk] == nil {
		t.kinds[gvk] = kind
	}
	return t.kinds[gvk], nil
}

func (t *Tracker) notify(changed input) {
	inNamespace := input{changed.kind, client.ObjectKey{Namespace: changed.key.Namespace}}
	for _, in := range slices.Compact([]input{changed, inNamespace, kindInput(changed.kind)}) {
		for _, owner := range t.index.changed(in) {
			t.wake(owner)
		}
	}
}

func (t *Tracker) written(kind schema.GroupKind, key client.ObjectKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for gvk := range t.kinds {
		if gvk.GroupKind() == kind {
			t.index.written(input{gvk, key})
		}
	}
}

// watchFor returns a watch that covers namespace. A manager that caches all
// namespaces may have rights to this kind in only some, and then each gets its own.
func (t *Tracker) watchFor(ctx context.Context, kind *watchedKind, namespace string) (*metawatch.Watch, error) {
	t.mu.Lock()
	_, hasOwn := kind.watches[namespace]
	t.mu.Unlock()
	switch {
	case hasOwn || slices.Contains(kind.namespaces, namespace):
	case !slices.Contains(kind.namespaces, metav1.NamespaceAll):
		return nil, fmt.Errorf("its namespace is not among those of the manager's cache, which are %q", kind.namespaces)
	default:
		if watch, err := t.open(ctx, kind, metav1.NamespaceAll); !apierrors.IsForbidden(err) {
			return watch, err
		}
	}
	return t.open(ctx, kind, namespace)
}

// open returns the watch of kind in namespace. That outlives ctx, which limits only the wait for it.
func (t *Tracker) open(ctx context.Context, kind *watchedKind, namespace string) (*metawatch.Watch, error) {
	t.mu.Lock()
	pending := kind.watches[namespace]
	if pending == nil {
		pending = &pendingWatch{done: make(chan struct{})}
		kind.watches[namespace] = pending
		go t.connect(kind, namespace, pending)
	}
	t.mu.Unlock()
	select {
	case <-pending.done:
		return pending.watch, pending.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *Tracker) connect(kind *watchedKind, namespace string, pending *pendingWatch) {
	defer close(pending.done)
	pending.watch, pending.err = t.client.Watch(t.life, kind.Resource, namespace, func(key client.ObjectKey) {
		t.notify(input{kind.GroupVersionKind, key})
	})
	if apierrors.IsNotFound(pending.err) { // It is the kind that is missing, which must not pass for a missing object.
		pending.err = noMatch(kind.GroupVersionKind)
	}
	if pending.err != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(kind.watches, namespace)
	}
}
