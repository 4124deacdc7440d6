package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/generated/appsv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// A looper calls handle for each event of a Deployment, until ctx ends.
type looper func(ctx context.Context, mgr manager.Manager, handle func()) error

func generatedLoop(ctx context.Context, mgr manager.Manager, handle func()) error {
	return appsv1ctrl.NewDeploymentReconcileLoop("ours", mgr, reconcile.Options{}).RunDeploymentReconciler(ctx, appsv1ctrl.DeploymentReconcilerFuncs{
		OnReconcileDeployment: func(context.Context, *appsv1.Deployment) (reconcile.Result, error) {
			handle()
			return reconcile.Result{}, nil
		},
	})
}

func bareController(ctx context.Context, mgr manager.Manager, handle func()) error {
	options := controller.Options{Reconciler: ctrlreconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		defer handle()
		return reconcile.Result{}, mgr.GetClient().Get(ctx, req.NamespacedName, &appsv1.Deployment{})
	})}
	options.DefaultFromConfig(mgr.GetControllerOptions())
	bare, err := controller.NewUnmanaged("bare", options)
	if err != nil {
		return err
	}
	defer func() { go bare.Start(ctx) }() //nolint:errcheck // One that fails handles nothing, and so never finishes.
	return bare.Watch(source.Kind[client.Object](mgr.GetCache(), &appsv1.Deployment{}, &handler.EnqueueRequestForObject{}))
}

// BenchmarkLoop has a full informer replay its objects to a new controller, so that
// neither the server nor decoding hides what the loop adds. It counts processor
// time, since a controller that starts also sleeps.
func BenchmarkLoop(b *testing.B) {
	events, owner := sized(2000, 10), newOwner(b, controlPlane(b).Namespace(b))
	for i := range events {
		must(b, admin(b).Create(b.Context(), deployment(metaOf(owner, i), 1)))
	}
	mgr := controlPlane(b).Run(b, func(context.Context, manager.Manager) error { return nil }, func(_ *rest.Config, options *manager.Options) {
		options.Logger = logr.Discard()
		options.Cache.DefaultFieldSelector = fields.OneTermEqualSelector("metadata.namespace", owner.Namespace)
	})
	must(b, own(b.Context(), mgr, []client.Object{&appsv1.Deployment{}}))

	rounds := sized(31, 1)
	var times [2][]time.Duration
	var allocations [2]float64
	for range rounds {
		for i, run := range []looper{generatedLoop, bareController} {
			ctx, stop := context.WithCancel(b.Context())
			var handled atomic.Int64
			runtime.GC()
			before, start := memory().Mallocs, processorTime(b)
			must(b, run(ctx, mgr, func() {
				if handled.Add(1) == int64(events) {
					stop()
				}
			}))
			<-ctx.Done()
			times[i] = append(times[i], (processorTime(b)-start)/time.Duration(events))
			allocations[i] += float64(memory().Mallocs-before) / float64(events*rounds)
			stop()
		}
	}
	t := newTable(fmt.Sprintf("The loop, for each of %d events", events), "", "Generated loop", "Bare controller", "Ours over theirs")
	t.row("Processor time", duration(median(times[0])), duration(median(times[1])), ratio(median(times[0]), median(times[1])))
	t.row("Allocations", number(allocations[0]), number(allocations[1]), "")
	t.print()
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
