package bench

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// BenchmarkReads has one owner read a few of many Secrets, and counts the heap of the whole manager.
func BenchmarkReads(b *testing.B) {
	owner := newOwner(b, controlPlane(b).Namespace(b))
	secrets := certificates(owner, sized(10_000, 30))
	total, keys := len(secrets), make([]client.ObjectKey, sized(100, 3))
	inParallel(b, 0, total, func(i int) error { return admin(b).Create(b.Context(), secrets[i]) })
	for i := range keys {
		keys[i] = client.ObjectKeyFromObject(secrets[i])
	}

	heapWith := func(get func(context.Context, manager.Manager, client.ObjectKey, client.Object) error) float64 {
		before := heap()
		mgr, err := manager.New(controlPlane(b).Config, manager.Options{
			Logger: logr.Discard(), Metrics: metrics.Options{BindAddress: "0"},
			Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{owner.Namespace: {}}},
		})
		must(b, err)
		ctx, stop := context.WithCancel(b.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		passed := make(chan error, 1)
		must(b, reconcile.NewLoop[corev1.PodTemplate]("reads", mgr, reconcile.Options{}).Run(ctx, reconcile.Handler[*corev1.PodTemplate]{
			Reconcile: func(ctx context.Context, _ *corev1.PodTemplate) (reconcile.Result, error) {
				var err error
				for i := 0; i < len(keys) && err == nil; i++ {
					err = get(ctx, mgr, keys[i], &corev1.Secret{})
				}
				passed <- err
				return reconcile.Result{}, nil
			},
		}))
		running.Go(func() {
			if err := mgr.Start(ctx); err != nil {
				passed <- err
			}
		})
		must(b, <-passed)
		return heap() - before
	}
	ours := heapWith(func(ctx context.Context, _ manager.Manager, key client.ObjectKey, obj client.Object) error {
		return reconcile.Read(ctx, key, obj)
	})
	theirs := heapWith(func(ctx context.Context, mgr manager.Manager, key client.ObjectKey, obj client.Object) error {
		return mgr.GetClient().Get(ctx, key, obj)
	})
	t := newTable(fmt.Sprintf("Reading %d of %d Secrets of 4 KiB", len(keys), total), "", "reconcile.Read", "controller-runtime's cached Get", "Ours over theirs")
	t.row("Heap of the manager", number(ours/1e6)+" MB", number(theirs/1e6)+" MB", number(ours/theirs)+"×")
	t.print()
}
