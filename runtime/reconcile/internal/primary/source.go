// Package primary watches the kind that a loop reconciles.
//
// It uses the cache's typed informer. That fails as a whole if one object does not fit
// the Go type, as a custom resource whose schema is looser can. From then on the
// cache's unstructured informer takes its place, and each object is decoded by itself.
package primary

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// syncCheckInterval is how often an informer that does not sync is suspected of a bad object.
const syncCheckInterval = 20 * time.Second

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// A Store holds the objects that a Source has told of.
type Store[T client.Object] interface {
	Objects() []T
	// Drop forgets an object that may still exist, so that it is neither reconciled nor taken for deleted.
	Drop(key client.ObjectKey)
}

// A Source passes the events of one kind to Events, with objects of type T, until its context ends.
type Source[T client.Object] struct {
	Cluster   cluster.Cluster
	Kind      schema.GroupVersionKind
	NewObject func() T
	Events    handler.EventHandler
	Store     Store[T]

	watch *watch
}

// A watch is one use of the cache's informers.
type watch struct {
	informer atomic.Pointer[cache.Informer]
	// synced is closed once Events has had every object.
	synced chan struct{}
}

func (s *Source[T]) String() string { return fmt.Sprintf("kind source: %T", s.NewObject()) }

// Start implements source.Source.
func (s *Source[T]) Start(ctx context.Context, q queue) (err error) {
	s.watch, err = s.open(ctx, q)
	return err
}

// WaitForSync implements source.SyncingSource. It does not wait for other informers of the cache, which may never sync.
func (s *Source[T]) WaitForSync(ctx context.Context) error {
	select {
	case <-s.watch.synced:
	case <-ctx.Done():
		if !errors.Is(ctx.Err(), context.Canceled) {
			return fmt.Errorf("timed out waiting for the cache of %s to sync", s.Kind.GroupKind())
		}
	}
	return nil
}

func (s *Source[T]) open(ctx context.Context, q queue) (*watch, error) {
	w := &watch{synced: make(chan struct{})}
	typedCtx, stopTyped := context.WithCancel(ctx)
	failed := listFailures(typedCtx, s.NewObject())
	synced, err := s.subscribe(typedCtx, w, s.NewObject(), s.handlers(typedCtx, q))
	if err != nil {
		stopTyped()
		return nil, fmt.Errorf("watching %s: %w", s.Kind.Kind, err)
	}
	go func() {
		wasSynced := s.awaitBadObject(ctx, w, synced, failed)
		if stopTyped(); ctx.Err() != nil {
			return
		}
		if err := s.decodeOneByOne(ctx, w, q, wasSynced); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not watch around an object that cannot be decoded")
		}
	}()
	return w, nil
}

// subscribe adds events to the cache's informer for obj until ctx ends. The channel is closed once it has had every object.
func (s *Source[T]) subscribe(ctx context.Context, w *watch, obj client.Object, events toolscache.ResourceEventHandler) (<-chan struct{}, error) {
	informer, err := Borrow(s.Cluster.GetCache()).GetInformer(ctx, obj, cache.BlockUntilSynced(false))
	if err != nil {
		return nil, err
	}
	registration, err := informer.AddEventHandlerWithOptions(events, toolscache.HandlerOptions{})
	if err != nil {
		return nil, err
	}
	w.informer.Store(&informer)
	return registration.HasSyncedChecker().Done(), nil
}

// awaitBadObject returns when ctx ends, or an object keeps the typed informer from working.
func (s *Source[T]) awaitBadObject(ctx context.Context, w *watch, synced, failed <-chan struct{}) (wasSynced bool) {
	// The ticker is for a cache with its own handler of watch errors, whose failures are not announced.
	overdue := time.NewTicker(syncCheckInterval)
	defer overdue.Stop()
	for {
		select {
		case <-synced:
			close(w.synced)
			overdue.Stop()
			synced, wasSynced = nil, true
			continue
		case <-overdue.C:
		case <-failed:
		case <-ctx.Done():
			return wasSynced
		}
		// Another loop on this kind may have found the object first, and removed the informer.
		if w.stopped() && !wasSynced || s.hasBadObject(ctx) {
			return wasSynced
		}
	}
}

func (s *Source[T]) decodeOneByOne(ctx context.Context, w *watch, q queue, wasSynced bool) error {
	log.FromContext(ctx).Info("An object does not fit its Go type; decoding each by itself from now on")
	decoder := newDecoder(s.Store, s.NewObject, s.handlers(ctx, q), func(obj *unstructured.Unstructured, err error) { s.warn(ctx, obj, err) })
	synced, err := s.subscribe(ctx, w, s.untyped(), decoder)
	if err != nil {
		return err
	}
	select {
	case <-synced:
	case <-ctx.Done():
		return nil
	}
	if decoder.deleteUnlisted(); wasSynced {
		return nil
	}
	close(w.synced)
	// Whoever waits for the whole cache to sync, as other controllers do when they start, would wait for it.
	return s.Cluster.GetCache().RemoveInformer(ctx, s.NewObject())
}

func (s *Source[T]) untyped() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(s.Kind)
	return obj
}

func (s *Source[T]) handlers(ctx context.Context, q queue) toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, initial bool) {
			s.Events.Create(ctx, event.CreateEvent{Object: obj.(T), IsInInitialList: initial}, q)
		},
		UpdateFunc: func(old, obj any) {
			s.Events.Update(ctx, event.UpdateEvent{ObjectOld: old.(T), ObjectNew: obj.(T)}, q)
		},
		DeleteFunc: func(obj any) {
			last, unknown := unwrapTombstone(obj)
			s.Events.Delete(ctx, event.DeleteEvent{Object: last.(T), DeleteStateUnknown: unknown}, q)
		},
	}
}

func unwrapTombstone(obj any) (last any, wasTombstone bool) {
	if tombstone, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
		return tombstone.Obj, true
	}
	return obj, false
}

func (w *watch) stopped() bool { return (*w.informer.Load()).IsStopped() }
