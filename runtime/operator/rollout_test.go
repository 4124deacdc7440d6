package operator_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const pause = `{"metadata": {"annotations": {"` + apply.PausedAnnotation + `": "true"}}}`

func TestPausedOwnerSaysSoAlthoughItsRendererWouldFail(t *testing.T) {
	s := newSpace(t)
	w := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "old"}}
	s.create(w)
	mgr := s.run(copies)
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
	s.patch(w, pause)
	s.patch(w, `{"spec": {"text": "new", "secret": "absent"}}`)
	mgr.Converges(t, s.says("w", apply.ReasonPaused, ""))
	s.must(s.holds("w", "old")())
	s.plan(copies).expect(t, 0, "/w\n  paused: nothing is written", "0 waiting, 1 paused, 0 failed")

	s.patch(w, `{"metadata": {"annotations": {"`+apply.PausedAnnotation+`": null}}}`)
	reconciletest.Eventually(t, s.says("w", operator.ReasonInputMissing, "absent"))
}

func withImage(image string) render {
	return func(_ context.Context, w *widget, _ reader) (objects, error) {
		return objects{Deployments: []*appsv1.Deployment{deployment(w.Name, image)}}, nil
	}
}

// count is a check that n Widgets have the reason. It leaves their names in names.
func (s space) count(n int, reason string, names *[]string) func() error {
	return func() error {
		var all testv1.WidgetList
		s.must(s.Client.List(s.t.Context(), &all, client.InNamespace(s.namespace)))
		*names = nil
		for _, w := range all.Items {
			if ready := meta.FindStatusCondition(w.Status.Conditions, apply.ConditionReady); ready != nil && ready.Reason == reason {
				*names = append(*names, w.Name)
			}
		}
		if len(*names) != n {
			return fmt.Errorf("%q are %s, want %d", *names, reason, n)
		}
		return nil
	}
}

func TestTenOwnersRollOutAtOnceAndPlanCountsTheRest(t *testing.T) {
	s := newSpace(t)
	nodes := reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	for i := range 12 {
		s.create(&widget{ObjectMeta: named(fmt.Sprint("w", i))})
	}
	var names []string
	mgr := s.run(withImage("app:1"))
	reconciletest.Eventually(t, s.count(12, apply.ReasonReady, &names))
	mgr.Stop()
	s.plan(withImage("app:2")).expect(t, 1, "Pods would restart in 12 workloads. 2 owners would be queued.\n")

	nodes.Hold(func(client.Object) bool { return true })
	mgr = s.run(withImage("app:2"))
	reconciletest.Eventually(t, s.count(2, apply.ReasonRolloutQueued, &names))
	reconciletest.Eventually(t, s.count(10, apply.ReasonProgressing, &names))
	mgr.Stop()
	s.patch(&widget{ObjectMeta: named(names[0])}, pause) // It keeps its place.
	s.plan(withImage("app:3")).expect(t, 1, "1 paused", "Pods would restart in 11 workloads. 2 owners would be queued.\n")
	s.plan(withImage("app:3"), "-o", "json").expect(t, 1, `"queued": 2`, `"rollout": "Queued"`, `"rollout": "UnderWay"`, `"state": "Paused"`)

	options := s.options()
	options.Apply.MaxRollouts = operator.UnlimitedRollouts
	s.Run(t, testv1ctrl.NewWidgetController(withImage("app:2"), options).Setup, reconciletest.InNamespaces(s.namespace))
	reconciletest.Eventually(t, s.count(11, apply.ReasonProgressing, &names))
}

func reloading(name string, from corev1.EnvFromSource) *appsv1.Deployment {
	d := deployment(name, "app")
	d.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{from}
	return apply.Reload(d)
}

func fromSecret(name string) corev1.EnvFromSource {
	return corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}
}

// staged has a hook of two phases, and two waves that read one ConfigMap.
func staged(version string) render {
	return func(context.Context, *widget, reader) (objects, error) {
		config := corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "config"}}}
		return objects{
			Jobs:       []*batchv1.Job{apply.Hook(apply.PreSync, apply.Hook(apply.PostSync, job("check", "check:"+version)))},
			ConfigMaps: []*corev1.ConfigMap{configMap("config", version)},
			Deployments: []*appsv1.Deployment{
				reloading("first", config), apply.Wave(1, reloading("second", config)), apply.Wave(1, reloading("other", fromSecret("outside"))),
			},
		}, nil
	}
}

func TestPlanNamesThePodsThatReloadBehindHooksAndWaves(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	outside := secret("outside", "a")
	s.create(&widget{ObjectMeta: named("w")}, outside)
	s.plan(staged("1")).expect(t, 1, "+ create Deployment "+s.namespace+"/second", "restart in 0 workloads")
	mgr := s.run(staged("1"))
	mgr.Converges(t, s.says("w", apply.ReasonReady, ""))
	mgr.Stop()
	s.plan(staged("1")).expect(t, 0, "1 unchanged")

	got := s.plan(staged("2"))
	got.expect(t, 1, "* run PreSync hook Job", "* run PostSync hook Job",
		fmt.Sprintf("restart in:\n  Deployment %s/first\n  Deployment %[1]s/second\n\n", s.namespace))
	if n := strings.Count(got.stdout, "~ update ConfigMap"); n != 1 {
		t.Errorf("the ConfigMap is shown %d times:\n%s", n, got.stdout)
	}
	s.patch(outside, `{"stringData": {"password": "b"}}`)
	s.plan(staged("1")).expect(t, 1, "restart in:\n  Deployment "+s.namespace+"/other\n\n")
}

func TestRenderShowsReloadAndEveryPhase(t *testing.T) {
	const owner = "{apiVersion: test.example.com/v1, kind: Widget, metadata: {name: w}}"
	execute(t, owner, []string{"render", "-"}, controllerOf(staged("1"))).
		expect(t, 0, `reconciler-gen.dev/reload: "true"`, "reconciler-gen.dev/hook: PostSync,PreSync")
}
