package tracked

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An entry caches one input for as long as some owner reads it.
type entry struct {
	owners sets.Set[client.ObjectKey] // guarded by the index's lock

	// events counts the changes that the watch has shown, and writes those that this
	// process has made. Versions cannot tell that nothing has happened: an object
	// that comes and goes ends where it began, and so does one that is restored with etcd.
	events, writes atomic.Uint64
	// lastEvent is nil until there is one.
	lastEvent atomic.Pointer[time.Time]

	// fetching holds a token while contents is in use, so that owners who read at
	// once share one request. Unlike a mutex, it can be waited for under a context.
	fetching chan struct{}
	// contents has the object in each Go type that it was read as.
	contents map[reflect.Type]content
}

func newEntry() *entry {
	return &entry{owners: sets.New[client.ObjectKey](), fetching: make(chan struct{}, 1), contents: map[reflect.Type]content{}}
}

// A content is an answer of the server, and the entry's counts from before it was asked.
type content struct {
	// object is nil if the server had none. It is never changed.
	object         client.Object
	events, writes uint64
}

// load returns the input as an object of type goType, or nil if there is none. It
// calls fetch unless it has an answer that is still good. watched returns the
// resourceVersion that the watch shows.
//
// That an object is absent is asked of the server too: it may be newer than the watch,
// and a handler that takes it for missing may generate it again.
func (e *entry) load(ctx context.Context, goType reflect.Type, watched func() (string, error), fetch func() (client.Object, error)) (client.Object, error) {
	select {
	case e.fetching <- struct{}{}:
		defer func() { <-e.fetching }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	now := content{events: e.events.Load(), writes: e.writes.Load()}
	version, err := watched()
	if err != nil {
		return nil, err
	}
	if kept, ok := e.contents[goType]; ok && kept.isCurrent(now, version) {
		now.object = kept.object
	} else if now.object, err = fetch(); err != nil {
		return nil, err
	}
	e.contents[goType] = now
	return now.object, nil
}

// isCurrent accepts events that only brought the watch up to the version that was fetched.
func (c content) isCurrent(now content, watchedVersion string) bool {
	return c.writes == now.writes && (c.events == now.events || c.object != nil && c.object.GetResourceVersion() == watchedVersion)
}
