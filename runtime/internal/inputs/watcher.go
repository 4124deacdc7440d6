package inputs

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pack"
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
	passes   atomic.Uint64

	// Start sets these before any pass.
	life  context.Context //nolint:containedctx // It is the lifetime of watches that passes start.
	queue func(owner client.ObjectKey)

	mu    sync.Mutex // taken before the index's
	kinds map[schema.GroupVersionKind]*watchedKind
	// awaited are the kinds that were read and are not served.
	awaited sets.Set[schema.GroupVersionKind]
	// timers and answers have only the owners whose last pass waits for the clock, or has polled.
	timers  map[client.ObjectKey]*time.Timer
	answers map[client.ObjectKey]*answers
	// bursts has only those that are under way.
	bursts map[burstKey]*burst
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
		client:   apiClient{kinds: kinds, packers: &pack.Packers{}},
		metadata: metadata,
		index:    newIndex(),
		kinds:    map[schema.GroupVersionKind]*watchedKind{},
		awaited:  sets.New[schema.GroupVersionKind](),
		timers:   map[client.ObjectKey]*time.Timer{},
		answers:  map[client.ObjectKey]*answers{},
		bursts:   map[burstKey]*burst{},
	}, nil
}

// Start has the watcher queue passes until ctx ends. It logs the cause of each with the logger of ctx.
func (w *Watcher) Start(ctx context.Context, queue func(owner client.ObjectKey)) {
	w.life, w.queue = ctx, queue
	context.AfterFunc(ctx, w.stopTimers)
}

// A Pass describes one pass of a loop.
type Pass struct {
	Owner client.ObjectKey
	// UID is empty if the owner is gone.
	UID        types.UID
	Generation int64
	// Dependents may be nil.
	Dependents Dependents
	// YieldWorker lets other passes work until resume is called.
	YieldWorker func() (resume func())
}

// Begin starts a pass. The caller must call end when the pass is over, which drops the inputs
// that only earlier passes had or, if the owner is gone, all of them.
func (w *Watcher) Begin(p Pass) (in *Inputs, end func()) {
	source := &watchedSource{watcher: w, owner: p.Owner, uid: p.UID, generation: p.Generation}
	in = &Inputs{
		source: source, scheme: w.cluster.GetScheme(), namespace: p.Owner.Namespace, dependents: p.Dependents,
		number: w.passes.Add(1), yieldWorker: p.YieldWorker,
	}
	return in, func() {
		in.mu.Lock()
		in.ended = true
		next, polled := in.alarm, in.polled
		in.mu.Unlock()
		if p.UID == "" {
			next, polled = alarm{}, nil
		}
		if next.isPoll { // Its key may be an address with a password in it.
			next.input = in.Redact(next.input)
		}
		source.end(p.UID != "")
		w.retainAnswers(p.Owner, polled)
		w.setTimer(p.Owner, next)
	}
}

func (w *Watcher) retainAnswers(owner client.ObjectKey, keys sets.Set[string]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(keys) == 0 {
		delete(w.answers, owner)
	} else {
		w.answers[owner].retain(keys)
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
