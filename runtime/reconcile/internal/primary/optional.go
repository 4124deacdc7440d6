package primary

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// An Optional source watches a kind while the cluster serves it. The controller
// runs throughout, because its other sources cannot all be started twice.
type Optional[T client.Object] struct {
	Source *Source[T]

	// watch is nil while the kind is missing.
	watch *watch
	stop  context.CancelFunc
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
	s := o.Source
	// Another loop on the same kind may have stopped the informer.
	if o.watch != nil && (!served || o.watch.stopped()) {
		o.stop()
		o.watch = nil
		for _, obj := range s.Store.Objects() {
			s.Store.Drop(client.ObjectKeyFromObject(obj))
		}
		if !served {
			log.FromContext(ctx).Info("The optional kind is gone; waiting for it")
			return errors.Join(s.Cluster.GetCache().RemoveInformer(ctx, s.NewObject()), s.Cluster.GetCache().RemoveInformer(ctx, s.untyped()))
		}
	}
	if o.watch != nil || !served {
		return nil
	}
	watchCtx, stop := context.WithCancel(ctx)
	watch, err := s.open(watchCtx, q)
	if err != nil {
		stop()
		return err
	}
	o.watch, o.stop = watch, stop
	log.FromContext(ctx).Info("The optional kind is served; watching it")
	return nil
}
