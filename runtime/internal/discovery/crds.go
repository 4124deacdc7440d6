package discovery

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

// Discovery lags a definition, and sends no event when it catches up. So a change is
// announced at once, and then this many more times at doubling intervals: 13 seconds in all.
const (
	repeats     = 6
	firstRepeat = 200 * time.Millisecond
)

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// A connection identifies a cluster, and the credentials with which it is reached.
type connection struct {
	host   string
	client *http.Client
}

// crdWatches holds the one watch of each connection, for as long as it has listeners.
var crdWatches = struct {
	sync.Mutex
	running map[connection]*crdWatch
}{running: map[connection]*crdWatch{}}

type crdWatch struct {
	stop context.CancelFunc
	// started is closed once the watch is open or err is set.
	started chan struct{}
	err     error
	// listeners maps each one's channel to its API group. It is guarded by crdWatches.
	listeners map[chan struct{}]string
}

// Changes returns a channel that is signalled, until ctx ends, when the kinds of an
// API group may have changed, because one of its CustomResourceDefinitions has.
// It returns once it is watching, or with the reason why it cannot.
func (k *Kinds) Changes(ctx context.Context, group string) (<-chan struct{}, error) {
	changed := make(chan struct{}, 1)
	watch, leave := k.listen(ctx, changed, group)
	var err error
	select {
	case <-watch.started:
		err = watch.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		leave()
		return nil, fmt.Errorf("listing and watching %s: %w", crdResource.GroupResource(), err)
	}
	context.AfterFunc(ctx, leave)
	return changed, nil
}

// listen adds a listener to the connection's watch, which it starts if there is none that works.
func (k *Kinds) listen(ctx context.Context, changed chan struct{}, group string) (watch *crdWatch, leave func()) {
	crdWatches.Lock()
	defer crdWatches.Unlock()
	watch = crdWatches.running[k.connection]
	if watch == nil || watch.failed() {
		ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
		watch = &crdWatch{stop: stop, started: make(chan struct{}), listeners: map[chan struct{}]string{}}
		crdWatches.running[k.connection] = watch
		go watch.run(ctx, k.metadata.Resource(crdResource))
	}
	watch.listeners[changed] = group
	return watch, func() {
		crdWatches.Lock()
		defer crdWatches.Unlock()
		if delete(watch.listeners, changed); len(watch.listeners) > 0 {
			return
		}
		watch.stop()
		if crdWatches.running[k.connection] == watch {
			delete(crdWatches.running, k.connection)
		}
	}
}

func (w *crdWatch) failed() bool {
	select {
	case <-w.started:
		return w.err != nil
	default:
		return false
	}
}

func (w *crdWatch) run(ctx context.Context, crds metadata.ResourceInterface) {
	groups := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRepeat, time.Minute))
	context.AfterFunc(ctx, groups.ShutDown)
	_, w.err = metawatch.Start(ctx, crds, metav1.ListOptions{}, func(change metawatch.Change) {
		_, group, _ := strings.Cut(change.Key.Name, ".")
		groups.Forget(group)
		groups.Add(group)
	})
	close(w.started)
	for {
		group, ended := groups.Get()
		if ended {
			return
		}
		w.announce(group)
		if groups.NumRequeues(group) < repeats {
			groups.AddRateLimited(group)
		}
		groups.Done(group)
	}
}

func (w *crdWatch) announce(group string) {
	crdWatches.Lock()
	defer crdWatches.Unlock()
	for changed, wanted := range w.listeners {
		if wanted == group {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
}
