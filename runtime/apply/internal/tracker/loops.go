package tracker

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// A Loop is a controller that reconciles owners of one kind.
type Loop struct {
	Kind  schema.GroupKind
	Queue workqueue.TypedRateLimitingInterface[reconcile.Request]
	Log   logr.Logger
}

// loops is what lasts from when the first loop joins until the last has left.
type loops struct {
	running []*Loop
	ctx     context.Context //nolint:containedctx // It is the lifetime of watches that passes start.
	end     context.CancelFunc
	// awaiting has the owners to wake when a kind that is not served arrives.
	awaiting map[schema.GroupVersionKind]sets.Set[object.ID]
}

// Join wakes owners through loop until ctx ends. watchUntil is given the lifetime of the
// watches when the first loop joins, and nil when the last has left.
func (t *Tracker) Join(ctx context.Context, loop *Loop, watchUntil func(context.Context)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.loops.running) == 0 {
		t.loops.ctx, t.loops.end = context.WithCancel(context.WithoutCancel(ctx))
		t.loops.awaiting = map[schema.GroupVersionKind]sets.Set[object.ID]{}
		watchUntil(t.loops.ctx)
	}
	t.loops.running = append(t.loops.running, loop)
	context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.loops.running = slices.DeleteFunc(t.loops.running, func(l *Loop) bool { return l == loop })
		if len(t.loops.running) > 0 {
			return
		}
		t.loops.end()
		t.loops = loops{}
		watchUntil(nil)
		for _, m := range t.sets {
			t.drop(m)
		}
	})
}

func (t *Tracker) runningFor(kind schema.GroupKind) []*Loop {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.loops.running), func(loop *Loop) bool { return loop.Kind != kind })
}

// LoopsOf returns how many loops run for owners of kind.
func (t *Tracker) LoopsOf(kind schema.GroupKind) int { return len(t.runningFor(kind)) }

// WakeAfter reconciles owner again after delay.
func (t *Tracker) WakeAfter(owner object.ID, cause Cause, delay time.Duration) {
	t.wake(Wake{Owner: owner, Cause: cause, After: delay})
}

func (t *Tracker) wake(why Wake) {
	for _, loop := range t.runningFor(why.Owner.GroupKind()) {
		t.options.Report(loop.Log, why)
		loop.Queue.AddAfter(reconcile.Request{NamespacedName: why.Owner.NamespacedName()}, why.After)
	}
}

// Awaits reports whether owner will be woken when kind arrives, so that it need not ask for it.
func (t *Tracker) Awaits(kind schema.GroupVersionKind, owner object.ID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.loops.awaiting[kind].Has(owner)
}

// Await wakes owner when kind is served, if a loop runs.
func (t *Tracker) Await(kinds *discovery.Kinds, kind schema.GroupVersionKind, owner object.ID) error {
	t.mu.Lock()
	ctx, awaiting := t.loops.ctx, t.loops.awaiting
	others, awaited := awaiting[kind]
	if awaited {
		others.Insert(owner)
	} else if awaiting != nil {
		awaiting[kind] = sets.New(owner)
	}
	t.mu.Unlock()
	if awaited || awaiting == nil {
		return nil
	}
	release := func() {
		t.mu.Lock()
		owners := awaiting[kind]
		delete(awaiting, kind)
		t.mu.Unlock()
		for waiting := range owners {
			t.WakeAfter(waiting, KindServed, 0)
		}
	}
	err := kinds.Await(ctx, kind, release)
	if err != nil {
		t.mu.Lock()
		awaiting[kind].Delete(owner) // It gets the error. The others ask again.
		t.mu.Unlock()
		release()
	}
	return err
}
