package live

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A session lasts from the start of a view's first Source to the end of its last.
// Its loops and feeds are guarded by the view's lock.
type session struct {
	ctx    context.Context //nolint:containedctx // It is the lifetime of watches that passes start.
	end    context.CancelFunc
	loops  []*loop
	feeds  map[scope]*feed
	absent absences
}

// A loop is a controller that reconciles owners of one kind.
type loop struct {
	kind  schema.GroupKind
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
	log   logr.Logger
}

// A Source wakes owners of one kind.
type Source struct {
	View  *View
	Owner schema.GroupKind
}

func (s Source) String() string { return fmt.Sprintf("objects that %s applies", s.View.Manager.Name) }

// Start sends wake-ups to queue until ctx ends.
func (s Source) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	v, joined := s.View, &loop{kind: s.Owner, queue: queue, log: log.FromContext(ctx)}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.session == nil {
		v.session = &session{feeds: map[scope]*feed{}, absent: absences{waiting: map[schema.GroupVersionKind]sets.Set[object.ID]{}}}
		v.session.ctx, v.session.end = context.WithCancel(context.WithoutCancel(ctx))
	}
	v.session.loops = append(v.session.loops, joined)
	context.AfterFunc(ctx, func() { v.leave(joined) })
	return nil
}

// Forget is how a loop says that an owner is gone.
func (s Source) Forget(owner types.NamespacedName) {
	s.View.forget(object.ID{Group: s.Owner.Group, Kind: s.Owner.Kind, Namespace: owner.Namespace, Name: owner.Name})
}

func (v *View) leave(ended *loop) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.session.loops = slices.DeleteFunc(v.session.loops, func(l *loop) bool { return l == ended })
	if len(v.session.loops) == 0 {
		v.session.end()
		v.session = nil
		clear(v.memories)
		clear(v.namedSets)
		clear(v.packers)
	}
}

func (v *View) current() *session {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.session
}

func (v *View) loopsOf(kind schema.GroupKind) []*loop {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.session == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(v.session.loops), func(l *loop) bool { return l.kind != kind })
}

// Wakes reports whether a Source runs for owners of kind.
func (v *View) Wakes(kind schema.GroupKind) bool { return len(v.loopsOf(kind)) > 0 }

// WakeAfter reconciles owner again after delay.
func (v *View) WakeAfter(owner object.ID, delay time.Duration) {
	for _, l := range v.loopsOf(owner.GroupKind()) {
		l.queue.AddAfter(reconcile.Request{NamespacedName: keyOf(owner)}, delay)
	}
}

func (v *View) wake(why Wake) {
	for _, l := range v.loopsOf(why.Owner.GroupKind()) {
		v.Explain(l.log, why)
		l.queue.Add(reconcile.Request{NamespacedName: keyOf(why.Owner)})
	}
}
