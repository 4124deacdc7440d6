package reconcile

import (
	"context"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Watch is source.Kind for a loop that may end before the cache does: it removes
// its event handler then, which source.Kind never does.
func Watch[T client.Object](c cache.Cache, obj T, events handler.TypedEventHandler[T, Request], predicates ...predicate.TypedPredicate[T]) source.Source {
	return source.Kind(borrowedCache{c}, obj, events, predicates...)
}

// A borrowedCache lends an informer for the lifetime of the context that asked for it.
type borrowedCache struct{ cache.Cache }

func (c borrowedCache) GetInformer(ctx context.Context, obj client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, obj, opts...)
	if err != nil {
		return nil, err
	}
	return borrowedInformer{Informer: informer, giveBack: func(registration toolscache.ResourceEventHandlerRegistration) {
		context.AfterFunc(ctx, func() {
			if err := informer.RemoveEventHandler(registration); err != nil {
				log.FromContext(ctx).Error(err, "Could not remove an event handler")
			}
		})
	}}, nil
}

// WaitForCacheSync does not wait. source.Kind goes on to wait for its own
// informer, and another loop's, which may never sync, must not hold it up.
func (borrowedCache) WaitForCacheSync(context.Context) bool { return true }

type borrowedInformer struct {
	cache.Informer
	giveBack func(toolscache.ResourceEventHandlerRegistration)
}

func (i borrowedInformer) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	registration, err := i.Informer.AddEventHandlerWithOptions(h, options)
	if err == nil {
		i.giveBack(registration)
	}
	return registration, err
}
