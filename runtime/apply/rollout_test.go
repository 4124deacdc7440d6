package apply_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A fleet is an operator with many owners, each with a Deployment and its configuration.
type fleet struct {
	*operator
	nodes *reconciletest.Nodes
	limit int
	// image and config are the build's. An owner's own spec gives the replicas, and may add a variable.
	image, config string
	// peak is the most Deployments that were ever rolling out at once.
	peak atomic.Int64
}

func newFleet(t *testing.T, owners, limit int) *fleet {
	f := &fleet{operator: newOperator(t, controlPlane(t)), limit: limit, image: "app:1", config: "1"}
	f.delete(f.owner)
	f.nodes = reconciletest.PlayNodes(t, f.cluster, f.namespace)
	f.nodes.Hold(func(obj client.Object) bool {
		d, ok := obj.(*appsv1.Deployment)
		return ok && app(d).Image == "app:bad"
	})
	for i := range owners {
		create(f.operator, widget(fmt.Sprint("w", i)))
	}
	f.boot()
	f.awaitReasons(map[string]int{apply.ReasonReady: owners})
	return f
}

func (f *fleet) boot(options ...reconciletest.Option) {
	built, config := f.image, f.config
	f.Manager = f.user.Run(f.t, func(ctx context.Context, mgr manager.Manager) error {
		applier, err := apply.New(mgr, apply.Options{FieldManager: f.namespace, MaxRollouts: f.limit})
		if err != nil {
			return err
		}
		return reconcile.NewLoop[Widget]("widget", mgr, reconcile.Options{Dependents: applier, Controller: controller.Options{MaxConcurrentReconciles: 8}}).
			Run(ctx, reconcile.Handler[*Widget]{Reconcile: func(ctx context.Context, owner *Widget) (reconcile.Result, error) {
				web := deployment(owner.Name, image(built), reading("ConfigMap", owner.Name), func(d *appsv1.Deployment) { app(d).Env[0].Value = owner.Spec.Settings["A"] })
				result, err := applier.Apply(ctx, owner, apply.Reload(web), configMap(owner.Name, "k", config), serviceAccount(owner.Name))
				meta.SetStatusCondition(&owner.Status.Conditions, result.Condition())
				return reconcile.Result{}, err
			}})
	}, append(options, reconciletest.InNamespaces(f.namespace))...)
}

func (f *fleet) upgrade(image, config string, options ...reconciletest.Option) {
	f.Stop()
	f.image, f.config = image, config
	f.boot(options...)
}

// watchPeak follows every state of the Deployments from now on.
func (f *fleet) watchPeak() {
	watcher, err := client.NewWithWatch(f.cluster.Config, client.Options{})
	must(f.t, err)
	stream, err := watcher.Watch(f.t.Context(), &appsv1.DeploymentList{}, client.InNamespace(f.namespace))
	must(f.t, err)
	go func() {
		rolling := sets.New[string]()
		for event := range stream.ResultChan() {
			if d, ok := event.Object.(*appsv1.Deployment); ok {
				if rolling.Delete(d.Name); d.Status.ObservedGeneration < d.Generation {
					rolling.Insert(d.Name)
				}
				f.peak.Store(max(f.peak.Load(), int64(rolling.Len())))
			}
		}
	}()
}

func (f *fleet) withReason(reason string) (names []string) {
	var owners WidgetList
	must(f.t, f.other.List(f.t.Context(), &owners, client.InNamespace(f.namespace)))
	for _, owner := range owners.Items {
		if ready := meta.FindStatusCondition(owner.Status.Conditions, apply.ConditionReady); ready != nil && ready.Reason == reason && ready.ObservedGeneration == owner.Generation {
			names = append(names, owner.Name)
		}
	}
	return names
}

func (f *fleet) awaitReasons(want map[string]int) {
	f.t.Helper()
	reconciletest.Eventually(f.t, func() (err error) {
		for reason, n := range want {
			err = errors.Join(err, wantEqual(fmt.Sprint(len(f.withReason(reason)), reason), fmt.Sprint(n, reason)))
		}
		return err
	})
}

// count returns how many Deployments have the image and have rolled out, or with "label" hold a place.
func (f *fleet) count(image string) (n int) {
	var all appsv1.DeploymentList
	must(f.t, f.other.List(f.t.Context(), &all, client.InNamespace(f.namespace)))
	for _, d := range all.Items {
		if app(&d).Image == image && d.Status.ObservedGeneration == d.Generation || image == "label" && d.Labels["reconciler-gen.dev/rollout"] != "" {
			n++
		}
	}
	return n
}

func (f *fleet) awaitRolledOut(image string, owners int, disturb func()) {
	f.t.Helper()
	reconciletest.Eventually(f.t, func() error {
		disturb()
		return cmp.Or(wantEqual(f.count(image), owners), wantEqual(f.count("label"), 0))
	})
}

func TestBadReleaseStopsByItselfAndAFixedOneFreesAll(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 50, 5)
	f.watchPeak()
	stuck := map[string]int{apply.ReasonProgressing: 5, apply.ReasonRolloutQueued: 45}
	for range 2 {
		f.upgrade("app:bad", "2")
		f.awaitReasons(stuck)
		f.Quiet(t)
		equal(t, "untouched Deployments", f.count("app:1"), 45)
	}
	equal(t, "writes at a restart", f.Requests(reconciletest.Write), nil)
	equal(t, "the configuration of a queued owner", get(f.operator, configMap(f.withReason(apply.ReasonRolloutQueued)[0])).Data["k"], "1")
	contains(t, gauges(t, f.namespace), "rolling 5", "waiting 45")

	f.upgrade("app:2", "2")
	f.awaitRolledOut("app:2", 50, func() {})
	f.awaitReasons(map[string]int{apply.ReasonReady: 50})
	f.Quiet(t)
	equal(t, "the most rollouts at once", f.peak.Load(), 5)
}

func gauges(t *testing.T, manager string) (text string) {
	families, err := metrics.Registry.Gather()
	must(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if labels := metric.GetLabel(); family.GetName() == "reconciler_gen_apply_rollouts" && labels[0].GetValue() == manager {
				text += fmt.Sprintln(labels[1].GetValue(), metric.GetGauge().GetValue())
			}
		}
	}
	return text
}

func TestRolloutsStayPacedWhenTheProcessDiesAfterEachWrite(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 5, 2)
	f.watchPeak()
	for i, build := range [][2]string{{"app:2", "1"}, {"app:2", "2"}} {
		c := &crash{}
		c.after(func(reconciletest.Request) bool { return true })
		f.upgrade(build[0], build[1], reconciletest.Intercept(c.intercept))
		rolledOut := func() error {
			for n := range 5 {
				if d := get(f.operator, deployment(fmt.Sprint("w", n))); d.Generation < int64(2+i) {
					return fmt.Errorf("%s has not restarted", d.Name)
				}
			}
			return cmp.Or(wantEqual(f.count("app:2"), 5), wantEqual(f.count("label"), 0))
		}
		for deaths := 0; rolledOut() != nil; deaths++ {
			if deaths == 200 {
				t.Fatalf("the rollout is not done after %d writes: %v", deaths, rolledOut())
			}
			reconciletest.Eventually(t, func() error {
				if c.killed.Load() {
					return nil
				}
				return rolledOut()
			})
			f.Stop()
			c.killed.Store(false)
			f.boot(reconciletest.Intercept(c.intercept))
		}
	}
	if peak := f.peak.Load(); peak > 2 {
		t.Errorf("%d rollouts at once, want at most 2", peak)
	}
}

func TestOnlyRestartsThatTheOwnerDidNotAskForAreQueued(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 5, 1)
	f.nodes.Hold(reconciletest.Named("sick"))
	create(f.operator, widget("sick"))
	f.awaitReasons(map[string]int{apply.ReasonProgressing: 1})
	f.upgrade("app:bad", "1")
	f.awaitReasons(map[string]int{apply.ReasonProgressing: 2, apply.ReasonRolloutQueued: 4})
	queued := f.withReason(apply.ReasonRolloutQueued)

	create(f.operator, widget("new"))
	must(t, f.other.Patch(t.Context(), f.blank(widget(queued[0])), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"settings":{"A":"edited"}}}`))))
	must(t, f.other.Patch(t.Context(), f.blank(configMap(queued[1])), client.RawPatch(types.MergePatchType, []byte(`{"data":{"k":"drift"}}`))))
	f.delete(serviceAccount(queued[2]))
	f.awaitReasons(map[string]int{apply.ReasonProgressing: 4, apply.ReasonRolloutQueued: 3})
	f.Converges(t, func() error {
		return cmp.Or(wantEqual(get(f.operator, configMap(queued[1])).Data["k"], "1"), wantEqual(exists(f.operator, serviceAccount(queued[2])), true))
	})
	for _, name := range []string{"sick", "new", queued[0]} {
		equal(t, "the image of "+name, app(get(f.operator, deployment(name))).Image, "app:bad")
	}
	equal(t, "places taken", f.count("label"), 1)

	// The one that has the place goes, so the next takes it.
	for _, name := range f.withReason(apply.ReasonProgressing) {
		f.delete(widget(name))
	}
	f.awaitReasons(map[string]int{apply.ReasonProgressing: 1, apply.ReasonRolloutQueued: 2})
}

func TestChangeThatRestartsNoPodIsNotQueued(t *testing.T) {
	o := start(t, func(o *operator) { o.options.MaxRollouts = 1 })
	o.apply(deployment("web"))
	o.play(reconciletest.RollOut, deployment("web"))
	equal(t, "for new replicas", o.apply(deployment("web", replicas(2))).Rollout, "")
	o.play(reconciletest.RollOut, deployment("web"))
	equal(t, "for a new image", o.apply(deployment("web", replicas(2), image("app:2"))).Rollout, apply.RolloutStarting)
	equal(t, "until it is healthy", o.apply(deployment("web", replicas(2), image("app:2"))).Rollout, apply.RolloutUnderWay)
	o.play(reconciletest.RollOut, deployment("web"))
	equal(t, "afterwards", o.apply(deployment("web", replicas(2), image("app:2"))).Rollout, "")
	o.rests(deployment("web", replicas(2), image("app:2")))
}

func TestPlanAheadOfARunningApplierLooksPastTheWaveThatItsPassesWaitFor(t *testing.T) {
	o := start(t)
	set := []client.Object{deployment("db"), apply.Wave(1, configMap("later"))}
	o.apply(set...)
	o.rests(set...)
	plan, err := o.applier.PlanAhead(t.Context(), get(o, o.owner), set...)
	must(t, err)
	did(t, apply.Result(plan), "Created ConfigMap later")
	equal(t, "its step", plan.Objects[1].Step, 1)
	equal(t, "it exists", exists(o, configMap("later")), false)
}
