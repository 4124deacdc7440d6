package reconcile

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/ownwrite"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/versions"
)

// A view is what the loop knows about its objects: the last that the watch showed,
// and its own writes that the watch has yet to show. It shares the objects with
// the informer. Unlike the cache, it answers for any name at any time: also in a
// namespace that is not watched, and while an optional kind is missing.
type view[T client.Object] struct {
	mu      sync.Mutex
	entries map[Request]*entry[T]
}

type entry[T client.Object] struct {
	object  T
	present bool
	// heldSince is when the watch showed it getting its first finalizer.
	heldSince time.Time
	// departed is the object's last departure, until a pass has dealt with it.
	departed *departure[T]
	writes   []ownwrite.Write

	// stirred is set during a pass, and signalled by each event. An event can
	// overtake the answer to the write that caused it, so what follows from it is
	// held until the pass is over.
	stirred chan struct{}
	held    []func()
	// afterNext is held by the next pass to begin.
	afterNext []func()
}

// A sighting is the state of one name at one moment.
type sighting[T client.Object] struct {
	object  T
	present bool
	// stale means that the loop has written a later version.
	stale    bool
	departed *departure[T]
}

func newView[T client.Object]() *view[T] {
	return &view[T]{entries: map[Request]*entry[T]{}}
}

// with calls f with the entry for req, locked. An entry that says nothing is not kept.
func (v *view[T]) with(req Request, f func(*entry[T])) {
	v.mu.Lock()
	defer v.mu.Unlock()
	e, ok := v.entries[req]
	if !ok {
		e = &entry[T]{}
		v.entries[req] = e
	}
	f(e)
	if !e.present && e.departed == nil && e.stirred == nil && e.afterNext == nil {
		delete(v.entries, req)
	}
}

// arrived notes a new version of obj, and wakes the loop unless its own writes
// account for the whole step from the previous version. The watch lasts as long as ctx.
func (v *view[T]) arrived(ctx context.Context, obj T, previous string, wake func()) {
	version := obj.GetResourceVersion()
	v.with(requestFor(obj), func(e *entry[T]) {
		if ctx.Err() != nil {
			return
		}
		if e.present && len(e.object.GetFinalizers()) == 0 && len(obj.GetFinalizers()) > 0 {
			e.heldSince = time.Now()
		}
		e.object, e.present = obj, true
		e.afterPass(func() {
			if !slices.Contains(e.ownVersionsAfter(previous), version) {
				wake()
			}
			e.writes = slices.DeleteFunc(e.writes, func(w ownwrite.Write) bool { return versions.MayFollow(version, w.From) })
		})
	})
}

// left notes that an object was deleted or left a filtered cache.
func (v *view[T]) left(ctx context.Context, req Request, gone departure[T], wake func()) {
	v.with(req, func(e *entry[T]) {
		if ctx.Err() != nil {
			return
		}
		if time.Since(e.heldSince) > longestDelete {
			gone.unfinalized = nil
		}
		if earlier := e.departed; earlier != nil {
			gone.report, gone.unfinalized = gone.report || earlier.report, cmp.Or(gone.unfinalized, earlier.unfinalized)
		}
		e.drop()
		e.departed = &gone
		e.afterPass(wake)
	})
}

// reset forgets all objects, once the watch has ended.
func (v *view[T]) reset() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, e := range v.entries {
		e.drop()
	}
}

// begin marks a pass over req as running until end is called.
func (v *view[T]) begin(req Request) (end func()) {
	v.with(req, func(e *entry[T]) {
		e.stirred = make(chan struct{}, 1)
		e.held, e.afterNext = e.afterNext, nil
	})
	return func() {
		v.with(req, func(e *entry[T]) {
			for _, f := range e.held {
				f()
			}
			e.stirred, e.held = nil, nil
		})
	}
}

// nextPasses returns, for each object, a channel that is closed when a pass that has yet to begin is over.
func (v *view[T]) nextPasses() map[Request]<-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	passes := map[Request]<-chan struct{}{}
	for req, e := range v.entries {
		over := make(chan struct{})
		e.afterNext = append(e.afterNext, func() { close(over) })
		passes[req] = over
	}
	return passes
}

// look returns what is known of req during a pass. It gives the watch up to
// patience to catch up with the loop's writes.
func (v *view[T]) look(ctx context.Context, req Request, patience time.Duration) sighting[T] {
	var timeout <-chan time.Time
	for {
		var seen sighting[T]
		var stirred <-chan struct{}
		v.with(req, func(e *entry[T]) {
			seen = sighting[T]{object: e.object, present: e.present, stale: e.stale(), departed: e.departed}
			stirred = e.stirred
		})
		if !seen.stale {
			return seen
		}
		if timeout == nil {
			timeout = time.After(patience)
		}
		select {
		case <-stirred:
		case <-timeout:
			return seen
		case <-ctx.Done():
			return seen
		}
	}
}

// settle drops a departure, unless there has been another since.
func (v *view[T]) settle(req Request, gone *departure[T]) {
	v.with(req, func(e *entry[T]) {
		if e.departed == gone {
			e.departed = nil
		}
	})
}

func (v *view[T]) wrote(req Request, write ownwrite.Write) {
	v.with(req, func(e *entry[T]) { e.writes = append(e.writes, write) })
}

// caughtUp drops the writes that the server has shown not to be pending after all.
func (v *view[T]) caughtUp(req Request) {
	v.with(req, func(e *entry[T]) { e.writes = nil })
}

// latest returns the version to which the loop's own writes have taken the given one.
func (v *view[T]) latest(req Request, version string) string {
	v.with(req, func(e *entry[T]) {
		if own := e.ownVersionsAfter(version); len(own) > 0 {
			version = own[len(own)-1]
		}
	})
	return version
}

func (e *entry[T]) afterPass(f func()) {
	if e.stirred == nil {
		f()
		return
	}
	e.held = append(e.held, f)
	signal(e.stirred)
}

func (e *entry[T]) drop() {
	var none T
	e.object, e.present = none, false
}

func (e *entry[T]) stale() bool {
	return e.present && slices.ContainsFunc(e.writes, func(w ownwrite.Write) bool {
		return !versions.MayFollow(e.object.GetResourceVersion(), w.From)
	})
}

// ownVersionsAfter returns the unbroken run of the loop's own versions that follows version.
func (e *entry[T]) ownVersionsAfter(version string) []string {
	var own []string
	for _, w := range e.writes {
		if w.From == version && w.To != version {
			version = w.To
			own = append(own, version)
		}
	}
	return own
}

// signal makes a channel with room for one value ready to receive from.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
