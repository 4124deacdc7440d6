package primary

import (
	"context"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Borrow returns c with informers that remove an event handler when the context that asked for the informer ends.
func Borrow(c cache.Cache) cache.Cache { return borrowedCache{c} }

type borrowedCache struct{ cache.Cache }

func (c borrowedCache) GetInformer(
	ctx context.Context, obj client.Object, opts ...cache.InformerGetOption,
) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, obj, opts...)
	if err != nil {
		return nil, err
	}
	removeLater := func(registration toolscache.ResourceEventHandlerRegistration) {
		context.AfterFunc(ctx, func() {
			if err := informer.RemoveEventHandler(registration); err != nil {
				log.FromContext(ctx).Error(err, "Could not remove an event handler")
			}
		})
	}
	return borrowedInformer{Informer: informer, removeLater: removeLater}, nil
}

// WaitForCacheSync does not wait. source.Kind goes on to wait for its own informer,
// and another loop's informer, which may never sync, must not hold it up.
func (borrowedCache) WaitForCacheSync(context.Context) bool { return true }

type borrowedInformer struct {
	cache.Informer
	removeLater func(toolscache.ResourceEventHandlerRegistration)
}

func (i borrowedInformer) AddEventHandlerWithOptions(
	h toolscache.ResourceEventHandler, options toolscache.HandlerOptions,
) (toolscache.ResourceEventHandlerRegistration, error) {
	registration, err := i.Informer.AddEventHandlerWithOptions(h, options)
	if err == nil {
		i.removeLater(registration)
	}
	return registration, err
}
