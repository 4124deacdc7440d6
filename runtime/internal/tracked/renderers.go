package tracked

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

type clusterKey struct{}

// WithCluster returns a context for code that renders against c outside a loop.
func WithCluster(ctx context.Context, c cluster.Cluster) context.Context {
	return context.WithValue(ctx, clusterKey{}, c)
}

// ClusterFrom returns the cluster that ctx was given, or else that of its pass, or else nil.
func ClusterFrom(ctx context.Context) cluster.Cluster {
	if c, ok := ctx.Value(clusterKey{}).(cluster.Cluster); ok {
		return c
	}
	if reads, ok := readsFrom(ctx); ok {
		return reads.Tracker.cluster
	}
	return nil
}

// Slot returns a place under key that lasts from pass to pass, until the owner is
// gone. Outside a loop it returns a new one each time.
func Slot(ctx context.Context, key any) *atomic.Value {
	reads, ok := readsFrom(ctx)
	if !ok {
		return new(atomic.Value)
	}
	reads.mu.Lock()
	defer reads.mu.Unlock()
	if reads.ended {
		return new(atomic.Value)
	}
	slots, _ := reads.Tracker.slots.LoadOrStore(reads.Owner, new(sync.Map))
	slot, _ := slots.(*sync.Map).LoadOrStore(key, new(atomic.Value))
	return slot.(*atomic.Value)
}

// LastChange makes all objects of a kind an input of the pass: those in namespace, or in any if
// that is empty. It returns when one was last created, changed or deleted. That is the zero
// time if none was while some owner followed them, and outside a loop.
func LastChange(ctx context.Context, gvk schema.GroupVersionKind, namespace string) (time.Time, error) {
	reads, ok := readsFrom(ctx)
	if !ok {
		return time.Time{}, nil
	}
	kind, _, err := reads.resolve(gvk, client.ObjectKey{Namespace: namespace})
	if err != nil {
		return time.Time{}, err
	}
	e, _, err := reads.track(ctx, kind, client.ObjectKey{Namespace: namespace})
	if err != nil {
		return time.Time{}, err
	}
	if last := e.lastEvent.Load(); last != nil {
		return *last, nil
	}
	return time.Time{}, nil
}
