package operator_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func (s space) plan(r testv1ctrl.WidgetRenderer, args ...string) output {
	return execute(s.t, "", append([]string{"plan", "--kubeconfig", s.Kubeconfig, "--namespace", s.namespace}, args...), controllerOf(r))
}

// everything lists the namespace's objects with their resourceVersions.
func (s space) everything() string {
	return s.Kubectl(s.t, "get", "--namespace", s.namespace, "widgets,configmaps,secrets,deployments,jobs,events,leases",
		"--output=custom-columns=:.kind,:.metadata.name,:.metadata.resourceVersion")
}

// release is one build of an operator. Its version is in an image, a migration, a password and a name.
func release(version string) render {
	return func(context.Context, *widget, reader) (objects, error) {
		migration := &batchv1.Job{ObjectMeta: named("migration"), Spec: batchv1.JobSpec{Template: podTemplate("migration", "app:"+version)}}
		migration.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		scaled := deployment("scaled", "cache")
		scaled.Spec.Replicas = new(int32(len(version)))
		return objects{
			Jobs:        []*batchv1.Job{apply.HookKey(version, apply.Hook(apply.PreSync, migration))},
			Deployments: []*appsv1.Deployment{deployment("web", "app:"+version), scaled},
			Secrets:     []*corev1.Secret{secret("password", "hunter"+version)},
			ConfigMaps:  []*corev1.ConfigMap{configMap("same", ""), configMap("only-"+version, "")},
		}, nil
	}
}

// witness notes each write of the passes that it observes.
type witness struct {
	render
	mu     sync.Mutex
	writes []string
}

func (w *witness) ObserveWidget(_ context.Context, _ *widget, result apply.Result) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range result.Objects {
		if (apply.Plan{Objects: []apply.Outcome{o}}).Writes() {
			w.writes = append(w.writes, deed(o.Action, o.ID.Kind, o.ID.Name))
		}
	}
	return nil
}

// deed takes the two ways of starting a hook again for one, since the old run may be gone at once or a pass later.
func deed(action apply.Action, kind, name string) string {
	if kind == "Job" {
		action = "Ran"
	}
	return fmt.Sprint(action, " ", kind, " ", name)
}

// rollOut runs a build until the Widget is ready, and returns what it wrote.
func (s space) rollOut(version string) []string {
	w := &witness{render: release(version)}
	mgr := s.run(w)
	ctx := s.t.Context()
	reconciletest.Eventually(s.t, s.says("w", apply.ReasonProgressing, "waiting for Job"))
	reconciletest.Eventually(s.t, func() error {
		var job batchv1.Job
		if err := s.get("migration", &job); err != nil || job.Spec.Template.Spec.Containers[0].Image != "app:"+version {
			return errors.Join(err, errors.New("the migration has not started"))
		}
		return reconciletest.CompleteJob(ctx, s.Client, s.key("migration"))
	})
	reconciletest.Eventually(s.t, s.says("w", apply.ReasonProgressing, "waiting for Deployment"))
	s.must(errors.Join(reconciletest.RollOut(ctx, s.Client, s.key("web")), reconciletest.RollOut(ctx, s.Client, s.key("scaled"))))
	mgr.Converges(s.t, s.says("w", apply.ReasonReady, ""))
	mgr.Stop()
	return slices.Compact(slices.Sorted(slices.Values(w.writes)))
}

func TestPlanSaysWhatTheNextRunDoes(t *testing.T) {
	s := newSpace(t)
	s.create(&widget{ObjectMeta: named("w")})
	for _, version := range []string{"1", "22"} {
		before := s.everything()
		text, asJSON := s.plan(release(version)), s.plan(release(version), "--output=json")
		if after := s.everything(); after != before {
			t.Errorf("plan wrote to the cluster:\n%s", cmp.Diff(before, after))
		}
		if all := text.stdout + text.stderr + asJSON.stdout; strings.Contains(all, "hunter") || strings.Contains(all, "aHVudGVy") {
			t.Errorf("plan printed a password:\n%s", all)
		}
		asJSON.expect(t, 1)
		var found report.Report
		s.must(json.Unmarshal([]byte(asJSON.stdout), &found))
		var planned []string
		for _, o := range found.Owners[0].Objects {
			planned = append(planned, deed(o.Action, o.Kind, o.Name))
		}
		slices.Sort(planned)
		if diff := cmp.Diff(planned, s.rollOut(version)); diff != "" {
			t.Errorf("build %s (-planned +done):\n%s\n%s", version, diff, text.stdout)
		}
		s.plan(release(version)).expect(t, 0, "1 owner: 0 to change, 1 unchanged, 0 waiting, 0 failed. Pods would restart in 0 workloads.\n")

		if version == "22" {
			t.Log(text.stdout)
			text.expect(t, 1,
				"Widget "+s.namespace+"/w\n  * run PreSync hook Job",
				`spec.template.spec.containers[name=app].image: "app:1" -> "app:22"`,
				"data.password: (hidden) -> (hidden)",
				"Pods would restart in:\n  Deployment "+s.namespace+"/web\n\n",
			)
		}
	}
}

func TestPlanGoesOnPastOwnersThatItCannotPlan(t *testing.T) {
	s := newSpace(t)
	leaving := &widget{ObjectMeta: named("leaving")}
	leaving.Finalizers = []string{"example.com/hold"}
	s.create(leaving, &widget{ObjectMeta: named("waiting"), Spec: testv1.WidgetSpec{Secret: "absent"}})
	s.must(s.Client.Delete(t.Context(), leaving))
	s.plan(copies).expect(t, 0, "waiting: it is being deleted", "/absent does not exist", "2 owners: 0 to change, 0 unchanged, 2 waiting")

	s.create(&widget{ObjectMeta: named("new")}, &widget{ObjectMeta: named("taken")}, configMap("taken", "a stranger's"), &widget{ObjectMeta: named("bad")})
	s.Kubectl(t, "patch", "--namespace", s.namespace, "widget/bad", "--type=merge", `--patch={"spec": {"every": "1d"}}`)
	s.plan(copies).expect(t, 2, "failed: decoding it", "x refuse ConfigMap", "+ create ConfigMap "+s.namespace+"/new", "the plan failed for 2 of 5 owners")

	s.Kubectl(t, "delete", "--namespace", s.namespace, "widget/bad")
	options := operator.Options{}
	options.Loop.Manages = func(obj client.Object) bool { return obj.GetName() == "new" }
	execute(t, "", []string{"plan", "--kubeconfig", s.Kubeconfig, "-n", s.namespace}, testv1ctrl.NewWidgetController(copies, options)).
		expect(t, 1, "1 owner: 1 to change")
}

func TestPlanNamesTheClusterThatItCannotRead(t *testing.T) {
	kubeconfig, address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	execute(t, "", []string{"plan", "--kubeconfig", kubeconfig}, controllerOf(copies)).expect(t, 2, "the cluster at "+address)
}

func TestPlansRequestsDoNotGrowWithUnchangedOwners(t *testing.T) {
	s := newSpace(t)
	var mu sync.Mutex
	requests := map[string]int{}
	kubeconfig := s.proxy(s.Config, func(response *http.Response) {
		mu.Lock()
		defer mu.Unlock()
		requests[response.Request.Method+" "+response.Request.URL.Path]++
	})

	s.run(copies)
	var counts []map[string]int
	created := 0
	for _, owners := range []int{1, 8} {
		for ; created < owners; created++ {
			name := fmt.Sprint("w", created)
			s.create(secret(name, ""), &widget{ObjectMeta: named(name), Spec: testv1.WidgetSpec{Secret: name}})
			s.create(&widget{ObjectMeta: named(name + "-waiting"), Spec: testv1.WidgetSpec{Secret: "absent"}})
			reconciletest.Eventually(t, allOf(s.isReady(name), s.says(name+"-waiting", operator.ReasonInputMissing, "")))
		}
		summary := fmt.Sprintf("%d unchanged, %[1]d waiting", owners)
		execute(t, "", []string{"plan", "--kubeconfig", kubeconfig, "-n", s.namespace}, controllerOf(copies)).expect(t, 0, summary)
		mu.Lock()
		counts, requests = append(counts, requests), map[string]int{}
		mu.Unlock()
	}
	if diff := cmp.Diff(counts[0], counts[1]); diff != "" {
		t.Errorf("requests differ (-one owner of each sort +eight):\n%s", diff)
	}
}

func TestPlanShowsProgressOnlyOnATerminal(t *testing.T) {
	s := newSpace(t)
	s.create(&widget{ObjectMeta: named("a")}, &widget{ObjectMeta: named("b")})
	if got := s.plan(copies); got.stderr != "" {
		t.Errorf("a pipe got %q", got.stderr)
	}
	var screen strings.Builder
	operator.Execute(t.Context(), []string{"plan", "--kubeconfig", s.Kubeconfig, "-n", s.namespace}, nil, io.Discard, operator.Terminal{Writer: &screen}, controllerOf(copies))
	const erase = "\r\x1b[K"
	if want := "Widget: listing" + erase + "Widget: planned 1 of 2" + erase + "Widget: planned 2 of 2" + erase; screen.String() != want {
		t.Errorf("the terminal got %q, want %q", &screen, want)
	}
}
