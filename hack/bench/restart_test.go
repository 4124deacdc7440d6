package bench

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// A setup adds a controller to mgr, whose every reconcile is a call of handle.
type setup func(ctx context.Context, mgr manager.Manager, in setting, handle func(owner client.Object, p pass) error) error

func ourLoop(ctx context.Context, mgr manager.Manager, in setting, handle func(client.Object, pass) error) error {
	applier, err := apply.New(mgr, apply.Options{FieldManager: fieldManager, Namespaces: in.namespaces})
	if err != nil {
		return err
	}
	return reconcile.NewLoop[corev1.PodTemplate]("ours", mgr, reconcile.Options{Dependents: applier}).Run(ctx, reconcile.Handler[*corev1.PodTemplate]{
		Reconcile: func(ctx context.Context, owner *corev1.PodTemplate) (reconcile.Result, error) {
			return reconcile.Result{}, handle(owner, passOf(ctx, applier))
		},
	})
}

func guardedController(_ context.Context, mgr manager.Manager, in setting, handle func(client.Object, pass) error) error {
	controller := ctrlbuilder.ControllerManagedBy(mgr).For(&corev1.PodTemplate{})
	for _, kind := range in.kinds {
		controller = controller.Owns(kind)
	}
	return controller.Complete(ctrlreconcile.AsReconciler(mgr.GetClient(), guardedReconciler{mgr.GetClient(), handle}))
}

type guardedReconciler struct {
	cached client.Client
	handle func(client.Object, pass) error
}

func (r guardedReconciler) Reconcile(ctx context.Context, owner *corev1.PodTemplate) (reconcile.Result, error) {
	return reconcile.Result{}, r.handle(owner, mutator{guarded: true}.passOf(ctx, r.cached))
}

// restart starts a new manager on f, and returns when each owner has been reconciled.
func (f fleet) restart(b *testing.B, add setup) *operator {
	o := &operator{tb: b}
	options := manager.Options{Scheme: admin(b).Scheme(), Cache: f.cache(), Logger: logr.Discard()}
	options.Metrics.BindAddress, options.Controller.MaxConcurrentReconciles, options.Controller.SkipNameValidation = "0", workers, new(true)
	mgr, err := manager.New(o.config(f.setting), options)
	must(b, err)

	var mu sync.Mutex
	reconciled, idle := sets.New[string](), make(chan error, 1)
	must(b, add(b.Context(), mgr, f.setting, func(owner client.Object, p pass) error {
		err := p(owner, apps(owner, perApp))
		mu.Lock()
		defer mu.Unlock()
		if reconciled.Insert(owner.GetName()); len(idle) == 0 && (err != nil || reconciled.Len() == len(f.owners)) {
			idle <- err
		}
		return err
	}))
	o.start(mgr)
	must(b, <-idle)
	return o
}

const restartTitle = "Restart"

// BenchmarkRestart gives us and the fastest peer 10,000 dependents each, in a namespace of
// its own, and times a new manager from its start until each owner has been reconciled.
func BenchmarkRestart(b *testing.B) {
	setups, fleets := []setup{ourLoop, guardedController}, make([]fleet, 2)
	for i, c := range []contender{ours, guarded} {
		fleets[i] = newFleet(b, sized(10_000, 60), apps, perApp)
		fleets[i].serve(b, c).stop()
	}
	type restart struct {
		times             []time.Duration
		requests, writes  int64
		allocations, heap float64
	}
	restarts, took := make([]restart, len(setups)), make([]time.Duration, len(setups))
	dependents := len(fleets[0].owners) * perApp
	for range sized(7, 1) {
		for i, add := range setups {
			r, before, start := &restarts[i], memory().Mallocs, time.Now()
			o := fleets[i].restart(b, add)
			r.times = append(r.times, time.Since(start))
			r.allocations = float64(memory().Mallocs-before) / float64(dependents)
			r.heap = fleets[i].heapOf(o)
			r.requests, r.writes, took[i] = o.requests.Load(), o.writes.Load(), median(r.times)
		}
	}
	our, their := restarts[0], restarts[1]
	t := newTable(restartTitle, "", ours.name, guarded.name, "Lead")
	t.row("Until idle", duration(took[0]), duration(took[1]), lead(took))
	t.row("Requests", fmt.Sprint(our.requests), fmt.Sprint(their.requests), "")
	t.row("Writes", fmt.Sprint(our.writes), fmt.Sprint(their.writes), "")
	t.row("Allocations a dependent", number(our.allocations), number(their.allocations), "")
	t.row("Heap bytes a dependent", number(our.heap), number(their.heap), "")
	t.print()
}
