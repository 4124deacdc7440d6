package bench

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// BenchmarkReload times an unchanged pass of a loop, with and without apply.Reload on each Deployment.
// Each reads a ConfigMap and a Secret.
func BenchmarkReload(b *testing.B) {
	t := newTable("Unchanged pass with `Reload`: time / allocations", "Objects", "Inputs", "Without", "With", "Ratio", "Requests")
	for _, size := range sized([]int{6, 600}, []int{6}) {
		for _, inputs := range []string{"in the set", "outside it"} {
			without, with := startIdle(b, size, inputs != "in the set", false), startIdle(b, size, inputs != "in the set", true)
			costs := race(without.pass, with.pass)
			cell := func(c cost) string { return duration(c.time) + " / " + number(c.allocations) }
			t.row(fmt.Sprint(size), inputs, cell(costs[0]), cell(costs[1]), ratio(costs[1].time, costs[0].time), fmt.Sprint(with.requests.Load()))
			without.stop()
			with.stop()
		}
	}
	t.print()
}

// An idleLoop has lent out the context of a pass, in which reads are tracked.
type idleLoop struct {
	*operator
	pass func()
}

func startIdle(b *testing.B, size int, outside, reload bool) idleLoop {
	owner := newOwner(b, controlPlane(b).Namespace(b))
	set := apps(owner, size)
	for _, obj := range set {
		d, ok := obj.(*appsv1.Deployment)
		if !ok {
			continue
		}
		input := corev1.LocalObjectReference{Name: d.Name}
		if outside {
			input.Name += "-outside"
			meta := metav1.ObjectMeta{Namespace: d.Namespace, Name: input.Name}
			must(b, admin(b).Create(b.Context(), configMap(meta, "listen 8080;\n")))
			must(b, admin(b).Create(b.Context(), &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"password": d.Name}}))
		}
		d.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
			{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: input}}, {SecretRef: &corev1.SecretEnvSource{LocalObjectReference: input}},
		}
		if reload {
			apply.Reload(d)
		}
	}
	passes := make(chan func() error)
	o := runLoop(b, owner.Namespace, 0, func(ctx context.Context, applier *apply.Applier, owner client.Object) error {
		repeatable := withoutReconcileID{ctx}
		select {
		case passes <- func() error { _, err := applier.Apply(repeatable, owner, set...); return err }:
		case <-ctx.Done():
		}
		<-ctx.Done()
		return nil
	})
	pass := <-passes
	o.pass = func(client.Object, []client.Object) error { return pass() }
	o.settle(owner, set)
	o.requests.Store(0)
	return idleLoop{o, func() { o.apply(owner, set) }}
}

// withoutReconcileID lets one pass of a loop call Apply again and again, which the applier otherwise takes for a mistake.
type withoutReconcileID struct{ context.Context } //nolint:containedctx // It is a context.

func (c withoutReconcileID) Value(key any) any {
	value := c.Context.Value(key)
	if _, isID := value.(types.UID); isID {
		return nil
	}
	return value
}

// BenchmarkRollout gives the Deployment of each owner a new image, 10 owners at a time. Pods are ready at once.
func BenchmarkRollout(b *testing.B) {
	t := newTable("A paced rollout, 10 owners at a time", "Owners", "Time", "For each owner", "Requests for each", "Passes for each")
	for _, owners := range sized([]int{100, 1000}, []int{12}) {
		namespace := controlPlane(b).Namespace(b)
		for range owners {
			newOwner(b, namespace)
		}
		ctx, stopNodes := context.WithCancel(b.Context())
		var nodes sync.WaitGroup
		nodes.Go(func() {
			if err := reconciletest.NewNodes(controlPlane(b), namespace).Run(ctx); err != nil {
				b.Error(err)
			}
		})
		rollOut(b, namespace, owners, "app:1")
		var requests, passes float64
		took := timed(func() { requests, passes = rollOut(b, namespace, owners, "app:2") })
		stopNodes()
		nodes.Wait()
		t.row(fmt.Sprint(owners), duration(took), duration(took/time.Duration(owners)), number(requests), number(passes))
	}
	t.print()
}

// rollOut runs a build until each owner is ready, and returns what that took for each.
func rollOut(b *testing.B, namespace string, owners int, image string) (requests, passes float64) {
	var passCount, readyCount atomic.Int64
	var ready sync.Map
	done := make(chan struct{})
	o := runLoop(b, namespace, 10, func(ctx context.Context, applier *apply.Applier, owner client.Object) error {
		passCount.Add(1)
		d := deployment(metaOf(owner, 0), 1)
		d.Spec.Template.Spec.Containers[0].Image = image
		result, err := applier.Apply(ctx, owner, d)
		if result.Condition().Reason == apply.ReasonReady && result.Rollout == "" {
			if _, counted := ready.LoadOrStore(owner.GetName(), true); !counted && readyCount.Add(1) == int64(owners) {
				close(done)
			}
		}
		return err
	})
	defer o.stop()
	select {
	case <-done:
	case <-time.After(10 * time.Minute):
		b.Fatalf("only %d of %d owners are ready", readyCount.Load(), owners)
	}
	return float64(o.requests.Load()) / float64(owners), float64(passCount.Load()) / float64(owners)
}

// runLoop starts a manager whose loop calls handle for each PodTemplate in namespace.
func runLoop(b *testing.B, namespace string, maxRollouts int, handle func(context.Context, *apply.Applier, client.Object) error) *operator {
	o, config := &operator{tb: b}, rest.CopyConfig(controlPlane(b).Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return meter{o, 0, next} })
	mgr, err := manager.New(config, manager.Options{
		Logger: logr.Discard(), Metrics: metrics.Options{BindAddress: "0"},
		Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
	})
	must(b, err)
	applier, err := apply.New(mgr, apply.Options{FieldManager: fieldManager, Namespaces: []string{namespace}, MaxRollouts: maxRollouts})
	must(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	options := reconcile.Options{Dependents: applier, Controller: controller.Options{MaxConcurrentReconciles: workers}}
	must(b, reconcile.NewLoop[corev1.PodTemplate]("stateful", mgr, options).Run(ctx, reconcile.Handler[*corev1.PodTemplate]{
		Reconcile: func(ctx context.Context, owner *corev1.PodTemplate) (reconcile.Result, error) {
			return reconcile.Result{}, handle(ctx, applier, owner)
		},
	}))
	var running sync.WaitGroup
	running.Go(func() {
		if err := mgr.Start(ctx); err != nil {
			b.Error(err)
		}
	})
	o.stop = func() {
		cancel()
		running.Wait()
	}
	return o
}
