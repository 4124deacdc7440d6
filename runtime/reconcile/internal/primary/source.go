// Package primary watches, through the manager's cache, the kind that a loop reconciles and the kinds that it names.
//
// A typed informer fails as a whole if one object does not fit the Go type, and never returns
// from parsing a quantity such as 1e-999999999. The API server keeps such values out of
// Kubernetes' own kinds, so those use the typed informer. The schema of any other kind may be
// looser than its Go type, so it uses the unstructured informer, and each object is decoded by itself.
package primary

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

	"github.com/reconcilergen/reconciler-gen/runtime/internal/dryrun"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/ownercache"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// A Store holds the objects that a Source has passed on.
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
	// Store may be nil if T is the metadata of the kind.
	Store Store[T]

	subscription *subscription
}

// A subscription is an event handler on one of the cache's informers.
type subscription struct {
	informer cache.Informer
	// synced is closed once the handler has had every object.
	synced <-chan struct{}
}

func (s *Source[T]) String() string { return "kind source: " + s.Kind.GroupKind().String() }

// Start implements source.Source.
func (s *Source[T]) Start(ctx context.Context, q queue) (err error) {
	s.subscription, err = s.subscribe(ctx, q)
	return err
}

// subscribe passes on the events of the cache's informer until ctx ends.
func (s *Source[T]) subscribe(ctx context.Context, q queue) (*subscription, error) {
	cached := s.cachedObject()
	informer, err := Borrow(s.cache()).GetInformer(ctx, cached, cache.BlockUntilSynced(false))
	if err != nil {
		return nil, fmt.Errorf("watching %s: %w", s.Kind.Kind, err)
	}
	events := s.forwardTo(ctx, q)
	if _, untyped := cached.(*unstructured.Unstructured); untyped {
		events = &decoder[T]{newObject: s.NewObject, next: events, drop: s.Store.Drop,
			warn: func(obj *unstructured.Unstructured, err error) { s.warn(ctx, obj, err) }}
	}
	registration, err := informer.AddEventHandlerWithOptions(events, toolscache.HandlerOptions{})
	if err != nil {
		return nil, fmt.Errorf("watching %s: %w", s.Kind.Kind, err)
	}
	return &subscription{informer: informer, synced: registration.HasSyncedChecker().Done()}, nil
}

// cache returns the cache that has the kind's informer.
func (s *Source[T]) cache() cache.Cache {
	if _, untyped := s.cachedObject().(*unstructured.Unstructured); untyped {
		return ownercache.Of(s.Cluster)
	}
	return s.Cluster.GetCache()
}

// cachedObject returns an empty object of the Go type in which the cache is to hold the kind.
func (s *Source[T]) cachedObject() client.Object {
	var obj client.Object = s.NewObject()
	_, isMetadata := obj.(*metav1.PartialObjectMetadata)
	if isMetadata || strings.HasPrefix(reflect.TypeOf(obj).Elem().PkgPath(), "k8s.io/api/") {
		return obj
	}
	untyped := &unstructured.Unstructured{}
	untyped.SetGroupVersionKind(s.Kind)
	return untyped
}

// forwardTo returns a handler of typed objects that calls Events.
func (s *Source[T]) forwardTo(ctx context.Context, q queue) toolscache.ResourceEventHandler {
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

// warn tells the log and the object's users why the object is not reconciled.
func (s *Source[T]) warn(ctx context.Context, obj *unstructured.Unstructured, cause error) {
	log.FromContext(ctx).Error(cause, "The object does not fit its Go type, and is passed over until it is mended",
		"namespace", obj.GetNamespace(), "name", obj.GetName())
	if dry, err := dryrun.Enabled(ctx, s.Cluster.GetClient(), s.Kind); dry || err != nil {
		return
	}
	// The server refuses a note of more than 1,024 bytes.
	s.Cluster.GetEventRecorder("reconciler-gen").Eventf(obj, nil, corev1.EventTypeWarning, "DecodeFailed", "Decode",
		"It is neither reconciled nor finalized until this is mended: %.230s", cause.Error())
}
