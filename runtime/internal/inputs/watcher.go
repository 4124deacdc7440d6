package inputs

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

// A Watcher is the source of one loop. It wakes an owner when something that the owner's last
// pass read has changed.
//
// It watches only the names, versions and labels of a kind. The content of an object is fetched
// once for each version, and kept while some owner reads it.
type Watcher struct {
	cluster  cluster.Cluster
	client   apiClient
	metadata *metawatch.Client
	index    index

	// Start sets these before any pass.
	life  context.Context //nolint:containedctx // It is the lifetime of watches that passes start.
	queue func(owner client.ObjectKey)

	mu    sync.Mutex // taken before the index's
	kinds map[schema.GroupVersionKind]*watchedKind
	// awaited are the kinds that were read and are not served.
	awaited sets.Set[schema.GroupVersionKind]
}

// NewWatcher returns a Watcher of objects in c. It sends no request.
func NewWatcher(c cluster.Cluster) (*Watcher, error) {
	metadata, err := metawatch.NewClient(c)
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.New(c)
	if err != nil {
		return nil, err
	}
	return &Watcher{
		cluster:  c,
		client:   apiClient{kinds},
		metadata: metadata,
		index:    newIndex(),
		kinds:    map[schema.GroupVersionKind]*watchedKind{},
		awaited:  sets.New[schema.GroupVersionKind](),
	}, nil
}

// Start has the watcher queue passes until ctx ends. It logs the cause of each with the logger of ctx.
func (w *Watcher) Start(ctx context.Context, queue func(owner client.ObjectKey)) {
	w.life, w.queue = ctx, queue
}

// Begin starts a pass over an owner. dependents may be nil. The caller must call end when the pass
// is over, which drops the inputs that only earlier passes had or, if the owner is gone, all of them.
func (w *Watcher) Begin(owner client.ObjectKey, dependents Dependents) (in *Inputs, end func(ownerExists bool)) {
	source := &watchedSource{watcher: w, owner: owner}
	in = &Inputs{source: source, scheme: w.cluster.GetScheme(), namespace: owner.Namespace, dependents: dependents}
	return in, func(ownerExists bool) {
		in.mu.Lock()
		in.ended = true
		in.mu.Unlock()
		source.end(ownerExists)
	}
}

func (w *Watcher) wake(owners []client.ObjectKey, input, cause string) {
	for _, owner := range owners {
		LogWakeUp(w.life, owner, input, cause)
		w.queue(owner)
	}
}

// LogWakeUp says in the log which input wakes an owner, and what happened to that input.
func LogWakeUp(ctx context.Context, owner client.ObjectKey, input, cause string) {
	log.FromContext(ctx).Info("Waking the owner", "owner", nameOf(owner), "input", input, "cause", cause)
}

func (w *Watcher) listener(kind *watchedKind) metawatch.Listener {
	gvk := kind.resource.GroupVersionKind()
	return metawatch.Listener{
		Changed: func(change metawatch.Change) {
			if owners := w.index.changed(gvk, change); len(owners) > 0 {
				w.wake(owners, objectID{gvk.GroupKind(), change.Key}.String(), causeOf(change))
			}
		},
		Relisted: func() {
			for input, owners := range w.index.relisted(gvk) {
				w.wake(owners, input.String(), "it may have changed while its watch was down")
			}
		},
		Lost: func() { w.lose(kind) },
	}
}

func causeOf(change metawatch.Change) string {
	switch {
	case !change.Before.Exists():
		return "appeared"
	case !change.After.Exists():
		return "deleted"
	}
	return "changed"
}
