package reconcile

import (
	"cmp"
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/versions"
)

// A store holds the loop's objects as the watch last showed them, and the loop's own
// writes that the watch has yet to show. It shares the objects with the informer.
// Unlike the cache, it answers for any name at any time: also in a namespace that is
// not watched, and while an optional kind is missing.
//
// It notes only the versions of those writes, and waits for the watch. The applier
// keeps the answers to its writes instead, since it writes objects whole.
type store[T client.Object] struct {
	mu      sync.Mutex
	entries map[Request]*entry[T]
}

// A snapshot is the state of one name at one moment.
type snapshot[T client.Object] struct {
	object  T
	present bool
	// stale means that the loop has written a later version.
	stale    bool
	deletion *deletion[T]
}

func newStore[T client.Object]() *store[T] {
	return &store[T]{entries: map[Request]*entry[T]{}}
}

// with calls f with the entry for req, locked. An entry that is left empty is not kept.
func (s *store[T]) with(req Request, f func(*entry[T])) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, ok := s.entries[req]
	if !ok {
		e = &entry[T]{}
		s.entries[req] = e
	}
	f(e)
	if e.empty() {
		delete(s.entries, req)
	}
}

// update notes a new version of obj from the watch that lasts as long as ctx. It reports
// whether to queue a pass now, which is only if the event is wanted; see [entry.receive].
func (s *store[T]) update(ctx context.Context, obj T, previous string, wanted bool) (wake bool) {
	s.with(requestFor(obj), func(e *entry[T]) {
		if ctx.Err() != nil {
			return
		}
		if e.present && len(e.object.GetFinalizers()) == 0 && len(obj.GetFinalizers()) > 0 {
			e.firstFinalizerAt = time.Now()
		}
		if versions.Older(obj.GetResourceVersion(), previous) { // etcd was restored, and our writes are lost.
			e.writes = nil
		}
		e.object, e.present = obj, true
		wake = e.receive(watchEvent{from: previous, to: obj.GetResourceVersion(), wanted: wanted})
	})
	return wake
}

// delete notes that an object was deleted or left a filtered cache, and reports whether to queue a pass now.
func (s *store[T]) delete(ctx context.Context, req Request, gone deletion[T]) (wake bool) {
	s.with(req, func(e *entry[T]) {
		if ctx.Err() != nil {
			return
		}
		if time.Since(e.firstFinalizerAt) > longestDelete {
			gone.unfinalized = nil
		}
		if earlier := e.deletion; earlier != nil {
			gone.report = gone.report || earlier.report
			gone.unfinalized = cmp.Or(gone.unfinalized, earlier.unfinalized)
		}
		e.dropObject()
		e.deletion = &gone
		wake = e.receive(watchEvent{wanted: true})
	})
	return wake
}

// Objects implements primary.Store.
func (s *store[T]) Objects() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	var objects []T
	for _, e := range s.entries {
		if e.present {
			objects = append(objects, e.object)
		}
	}
	return objects
}

// Drop implements primary.Store.
func (s *store[T]) Drop(key client.ObjectKey) {
	s.with(Request{NamespacedName: key}, (*entry[T]).dropObject)
}

// beginPass holds back the events of req until endPass.
func (s *store[T]) beginPass(req Request) {
	s.with(req, func(e *entry[T]) { e.inPass, e.waiters, e.nextWaiters = true, e.nextWaiters, nil })
}

// endPass reports whether an event during the pass calls for another.
func (s *store[T]) endPass(req Request) (wake bool) {
	s.with(req, func(e *entry[T]) { wake = e.endPass() })
	return wake
}

// nextPasses returns, for each object, a channel that is closed when a pass that has yet to begin is over.
func (s *store[T]) nextPasses() map[Request]<-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	passes := map[Request]<-chan struct{}{}
	for req, e := range s.entries {
		over := make(chan struct{})
		e.nextWaiters = append(e.nextWaiters, over)
		passes[req] = over
	}
	return passes
}

// get returns what is known of req during a pass. It waits up to limit for the watch to show the loop's writes.
func (s *store[T]) get(ctx context.Context, req Request, limit time.Duration) snapshot[T] {
	var timeout <-chan time.Time
	for {
		var now snapshot[T]
		var event chan struct{}
		s.with(req, func(e *entry[T]) {
			now = snapshot[T]{object: e.object, present: e.present, stale: e.stale(), deletion: e.deletion}
			if now.stale {
				event = make(chan struct{})
				e.nextEvent = event
			}
		})
		if !now.stale {
			return now
		}
		if timeout == nil {
			timeout = time.After(limit)
		}
		select {
		case <-event:
		case <-timeout:
			return now
		case <-ctx.Done():
			return now
		}
	}
}

// clearDeletion drops a deletion that a pass has dealt with, unless there has been another since.
func (s *store[T]) clearDeletion(req Request, gone *deletion[T]) {
	s.with(req, func(e *entry[T]) {
		if e.deletion == gone {
			e.deletion = nil
		}
	})
}

func (s *store[T]) addWrite(req Request, write pass.Write) {
	s.with(req, func(e *entry[T]) { e.writes = append(e.writes, write) })
}

// clearWrites drops the writes that the server has shown not to be pending after all.
func (s *store[T]) clearWrites(req Request) {
	s.with(req, func(e *entry[T]) { e.writes = nil })
}

// latestVersion returns the version to which the loop's own writes have taken the given one.
func (s *store[T]) latestVersion(req Request, version string) string {
	s.with(req, func(e *entry[T]) {
		if own := e.ownVersionsAfter(version); len(own) > 0 {
			version = own[len(own)-1]
		}
	})
	return version
}
