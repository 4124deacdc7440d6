package reconcile

import (
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/versions"
)

// An entry is what a store has for one name. The store's lock guards it.
type entry[T client.Object] struct {
	object  T
	present bool
	// firstFinalizerAt is when the watch showed the object getting its first finalizer.
	firstFinalizerAt time.Time
	// deletion is the object's latest deletion, until a pass has dealt with that.
	deletion *deletion[T]
	// writes are the loop's own writes that the watch has yet to show.
	writes []pass.Write

	inPass bool
	// deferred are the events that came during the pass.
	deferred []watchEvent
	// nextEvent, if set, is closed by the next event.
	nextEvent chan struct{}
	// waiters are closed when this pass ends, and nextWaiters when the next pass does.
	waiters, nextWaiters []chan struct{}
}

// A watchEvent took an object from one resourceVersion to another. Both are empty for a deletion.
type watchEvent struct {
	from, to string
	// wanted says that it passed the loop's predicates.
	wanted bool
}

// receive reports whether an event calls for a pass. An event that the loop's own
// writes account for does not. An event can overtake the answer to the write that
// caused it, so during a pass the decision is left to endPass.
func (e *entry[T]) receive(event watchEvent) (wake bool) {
	if e.nextEvent != nil {
		close(e.nextEvent)
		e.nextEvent = nil
	}
	if e.inPass {
		e.deferred = append(e.deferred, event)
		return false
	}
	own := slices.Contains(e.ownVersionsAfter(event.from), event.to)
	e.writes = slices.DeleteFunc(e.writes, func(w pass.Write) bool { return versions.MayFollow(event.to, w.From) })
	return event.wanted && !own
}

func (e *entry[T]) endPass() (wake bool) {
	e.inPass = false
	for _, event := range e.deferred {
		wake = e.receive(event) || wake
	}
	for _, waiter := range e.waiters {
		close(waiter)
	}
	e.deferred, e.waiters = nil, nil
	return wake
}

func (e *entry[T]) dropObject() {
	var none T
	e.object, e.present = none, false
}

func (e *entry[T]) empty() bool {
	return !e.present && e.deletion == nil && !e.inPass && e.nextWaiters == nil
}

func (e *entry[T]) stale() bool {
	return e.present && slices.ContainsFunc(e.writes, func(w pass.Write) bool {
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
