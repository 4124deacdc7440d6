package primary

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// An Optional source watches a kind while the cluster serves it. The controller
// runs throughout, because its other sources cannot all be started twice.
type Optional[T client.Object] struct {
	Source *Source[T]

	// subscription is nil while the kind is missing.
	subscription *subscription
	unsubscribe  context.CancelFunc
}

func (o *Optional[T]) String() string { return "optional " + o.Source.String() }

// Start implements source.Source.
func (o *Optional[T]) Start(ctx context.Context, q queue) error {
	kinds, err := discovery.New(o.Source.Cluster)
	if err != nil {
		return err
	}
	go kinds.Follow(ctx, o.Source.Kind, func(served bool) error { return o.update(ctx, q, served) })
	return nil
}

// update starts or stops the watch to match what the server says now.
func (o *Optional[T]) update(ctx context.Context, q queue, served bool) error {
	switch {
	case served && o.subscription == nil:
		return o.start(ctx, q)
	case served && o.subscription.informer.IsStopped(): // Another loop saw the kind go, and removed the informer.
		o.stop()
		return o.start(ctx, q)
	case !served && o.subscription != nil:
		o.stop()
		log.FromContext(ctx).Info("The optional kind is gone; waiting for it")
		return o.Source.cache().RemoveInformer(ctx, o.Source.cachedObject())
	}
	return nil
}

func (o *Optional[T]) start(ctx context.Context, q queue) error {
	ctx, cancel := context.WithCancel(ctx)
	subscription, err := o.Source.subscribe(ctx, q)
	if err != nil {
		cancel()
		return err
	}
	o.subscription, o.unsubscribe = subscription, cancel
	log.FromContext(ctx).Info("The optional kind is served; watching it")
	return nil
}

func (o *Optional[T]) stop() {
	o.unsubscribe()
	o.subscription = nil
	for _, obj := range o.Source.Store.Objects() {
		o.Source.Store.Drop(client.ObjectKeyFromObject(obj))
	}
}
