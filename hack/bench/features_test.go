package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/merge"
	"github.com/reconcilergen/reconciler-gen/runtime/predicates"
)

// A feature is a call whose input grows with n.
type feature struct {
	name, unit string
	smallest   int
	prepare    func(w workbench, n int) (call func())
}

var features = []feature{
	{"`Plan`, nothing changed", "objects", 6, func(w workbench, n int) func() {
		set := w.applied(apps(w.owner, n))
		return func() { w.plan(set, false) }
	}},
	{"`Plan`, all changed", "objects", 6, func(w workbench, n int) func() {
		w.applied(apps(w.owner, n))
		set := apps(w.owner, n)
		for _, obj := range set {
			obj.SetAnnotations(map[string]string{"revision": "2"})
		}
		return func() { w.plan(set, true) }
	}},
	{"`Apply`, one changed", "objects", 6, func(w workbench, n int) func() {
		set := w.applied(apps(w.owner, n))
		return w.revising(set, set[1])
	}},
	{"`Apply`, a changed Deployment", "variables", 20, func(w workbench, n int) func() {
		set := w.applied([]client.Object{deployment(metaOf(w.owner, 0), n)})
		return w.revising(set, set[0])
	}},
	{"`Apply`, unchanged, with waves and a hook", "objects", 6, func(w workbench, n int) func() {
		set := apps(w.owner, n)
		for i := range n / perApp {
			apply.Wave(1, set[i*perApp+perApp-1])
		}
		apply.Hook(apply.PreSync, set[1])
		w.applied(set)
		return func() { w.operator.apply(w.owner, set) }
	}},
	{"`Apply`, unchanged, for an owner that has changed", "objects", 6, func(w workbench, n int) func() { return w.touching(w.applied(apps(w.owner, n))) }},
	{"The same, when each object is a hook", "hooks", 16, func(w workbench, n int) func() {
		set := make([]client.Object, n)
		for i := range set {
			meta := metaOf(w.owner, i)
			meta.Name = fmt.Sprint(i) // So many runs fit on an owner only with short names.
			set[i] = apply.Hook(apply.PreSync, configMap(meta, ""))
		}
		return w.touching(w.applied(set))
	}},
	{"`Get`, a Deployment", "variables", 20, func(w workbench, n int) func() {
		key := client.ObjectKeyFromObject(w.applied([]client.Object{deployment(metaOf(w.owner, 0), n)})[0])
		return func() { must(w, w.applier.Get(w.Context(), key, &appsv1.Deployment{})) }
	}},
	{"`Decode`", "objects", 60, func(w workbench, n int) func() { return w.decoding(apps(w.owner, n)) }},
	{"`Decode`, a ConfigMap", "keys", 100, func(w workbench, n int) func() {
		wide := &corev1.ConfigMap{ObjectMeta: metaOf(w.owner, 0), Data: map[string]string{}}
		for i := range n {
			wide.Data[fmt.Sprint("key", i)] = "value"
		}
		return w.decoding([]client.Object{wide})
	}},
	{"`ForUpdate`, a Deployment", "variables", 20, func(w workbench, n int) func() {
		current, desired := w.stored(n), deployment(metaOf(w.owner, 0), n)
		return func() { must(w, merge.ForUpdate(current, desired.DeepCopy())) }
	}},
	{"`Dependent`, new status, typed", "variables", 20, func(w workbench, n int) func() { return w.filtering(w.rollout(n)) }},
	{"`Dependent`, new status, unstructured", "variables", 20, func(w workbench, n int) func() {
		states, err := untyped(admin(w).Scheme(), w.rollout(n))
		must(w, err)
		states[1].Object["status"] = map[string]any{"readyReplicas": int64(1)}
		return w.filtering([]client.Object{states[0], states[1]})
	}},
}

// BenchmarkFeatures times each call on three inputs, each ten times the one before.
func BenchmarkFeatures(b *testing.B) {
	t := newTable("Other calls: time / allocations", "Call", "Smallest input", "That", "10 times it", "100 times it")
	for _, f := range features {
		w := workbench{B: b}
		w.operator = contender{start: w.start}.run(b, setting{})
		var calls []func()
		for _, factor := range sized([]int{1, 10, 100}, []int{1}) {
			w.owner = newOwner(b, controlPlane(b).Namespace(b))
			calls = append(calls, f.prepare(w, f.smallest*factor))
		}
		cells := []string{f.name, fmt.Sprint(f.smallest, " ", f.unit)}
		for _, c := range race(calls...) {
			cells = append(cells, duration(c.time)+" / "+number(c.allocations))
		}
		t.row(cells...)
		w.operator.stop()
	}
	t.print()
}

// A workbench is our applier and one owner.
type workbench struct {
	*testing.B
	operator *operator
	applier  *apply.Applier
	owner    client.Object
}

func (w *workbench) start(ctx context.Context, c cluster.Cluster, in setting) (_ pass, err error) {
	w.applier, err = newApplier(ctx, c, in)
	return passOf(ctx, w.applier), err
}

func (w workbench) applied(set []client.Object) []client.Object {
	w.operator.settle(w.owner, set)
	return set
}

func (w workbench) plan(set []client.Object, writes bool) {
	if plan, err := w.applier.Plan(w.Context(), w.owner, set...); err != nil || plan.Writes() != writes {
		w.Fatalf("the plan is not the one to be timed:\n%s", plan)
	}
}

func (w workbench) revising(set []client.Object, changing client.Object) func() {
	revision := 0
	return func() {
		revision++
		changing.SetAnnotations(map[string]string{"revision": fmt.Sprint(revision)})
		w.operator.apply(w.owner, set)
	}
}

// touching keeps a pass from merely repeating the last, since that was for another generation of the owner.
func (w workbench) touching(set []client.Object) func() {
	return func() {
		w.owner.SetGeneration(w.owner.GetGeneration() + 1)
		w.operator.apply(w.owner, set)
	}
}

func (w workbench) decoding(set []client.Object) func() {
	objects, err := untyped(admin(w).Scheme(), set)
	must(w, err)
	var manifests strings.Builder
	for _, obj := range objects {
		document, err := yaml.Marshal(obj)
		must(w, err)
		fmt.Fprintf(&manifests, "---\n%s", document)
	}
	return func() {
		_, err := apply.Decode(strings.NewReader(manifests.String()))
		must(w, err)
	}
}

// stored returns a Deployment as the server has it.
func (w workbench) stored(variables int) *appsv1.Deployment {
	d := deployment(metaOf(w.owner, 0), variables)
	must(w, admin(w).Create(w.Context(), d))
	return d
}

// rollout returns a Deployment before and after a change of status. They share no memory.
func (w workbench) rollout(variables int) []client.Object {
	before, after := w.stored(variables), &appsv1.Deployment{}
	must(w, admin(w).Get(w.Context(), client.ObjectKeyFromObject(before), after))
	after.Status.ReadyReplicas++
	return []client.Object{before, after}
}

func (w workbench) filtering(states []client.Object) func() {
	return func() {
		if (predicates.Dependent{WatchUpdate: true}).Update(event.UpdateEvent{ObjectOld: states[0], ObjectNew: states[1]}) {
			w.Fatal("a change of status passed")
		}
	}
}
