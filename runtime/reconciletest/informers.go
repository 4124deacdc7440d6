package reconciletest

import (
	"maps"
	"reflect"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// subscriptions are the event handlers that controller-runtime's sources have on a manager's informers.
type subscriptions struct {
	mu     sync.Mutex
	active map[toolscache.ResourceEventHandlerRegistration]subscription
}

type subscription struct {
	store   toolscache.Store
	handler toolscache.ResourceEventHandler
}

// observe has the informers of a cache report to s.
func (s *subscriptions) observe(options *cache.Options) {
	s.active = map[toolscache.ResourceEventHandlerRegistration]subscription{}
	newInformer := options.NewInformer
	if newInformer == nil {
		newInformer = toolscache.NewSharedIndexInformer
	}
	options.NewInformer = func(
		lw toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers,
	) toolscache.SharedIndexInformer {
		return observedInformer{newInformer(lw, obj, resync, indexers), s}
	}
}

// resync gives each handler an update without a change for every object, as the cache does every ten hours.
func (s *subscriptions) resync() {
	s.mu.Lock()
	active := maps.Clone(s.active)
	s.mu.Unlock()
	for _, sub := range active {
		for _, obj := range sub.store.List() {
			sub.handler.OnUpdate(obj, obj)
		}
	}
}

type observedInformer struct {
	toolscache.SharedIndexInformer
	subscriptions *subscriptions
}

func (i observedInformer) AddEventHandlerWithOptions(
	handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions,
) (toolscache.ResourceEventHandlerRegistration, error) {
	registration, err := i.SharedIndexInformer.AddEventHandlerWithOptions(handler, options)
	if err == nil && isSourceHandler(handler) {
		i.subscriptions.mu.Lock()
		defer i.subscriptions.mu.Unlock()
		i.subscriptions.active[registration] = subscription{i.GetStore(), handler}
	}
	return registration, err
}

// isSourceHandler reports whether handler belongs to one of controller-runtime's sources, which only
// fill a queue. Any other handler may rely on getting events one at a time and in order.
func isSourceHandler(handler toolscache.ResourceEventHandler) bool {
	from := reflect.Indirect(reflect.ValueOf(handler)).Type().PkgPath()
	return strings.HasPrefix(from, "sigs.k8s.io/controller-runtime/") && strings.HasSuffix(from, "/source")
}

func (i observedInformer) RemoveEventHandler(registration toolscache.ResourceEventHandlerRegistration) error {
	i.subscriptions.mu.Lock()
	delete(i.subscriptions.active, registration)
	i.subscriptions.mu.Unlock()
	return i.SharedIndexInformer.RemoveEventHandler(registration)
}
