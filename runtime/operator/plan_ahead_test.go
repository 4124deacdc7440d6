package operator_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	full "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/full/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// planned returns a line for each object in the plan of the only changed owner.
func (f *fleet) planned(b build) (lines []string) {
	f.t.Helper()
	got := f.planOf(b, "--output=json")
	got.expect(f.t, 1)
	var found report.Report
	f.must(json.Unmarshal([]byte(got.stdout), &found))
	for _, o := range found.Owners[0].Objects {
		line := fmt.Sprint(o.Step, " ", o.Action, " ", o.Kind, " ", o.Name)
		for _, change := range o.Changes {
			if o.Hook == "" && o.Kind != "Secret" {
				line += " " + change.Path
			}
		}
		if o.RestartsPods {
			line += " (restarts)"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestPlanShowsEveryWriteAndRestartBehindAWait(t *testing.T) {
	t.Parallel()
	const (
		image    = " spec.template.spec.containers[name=app].image"
		reloaded = ` metadata.annotations[reconciler-gen.dev/inputs] spec.template.metadata.annotations[reconciler-gen.dev/reloaded]`
	)
	database := func(image, service string) build {
		return func(*widget) []client.Object {
			db := statefulSet("db", image)
			db.Spec.ServiceName = service
			return []client.Object{apply.Recreate(db), apply.Wave(1, configMap("after", image))}
		}
	}
	retyped := func(kind corev1.SecretType) build {
		return func(*widget) []client.Object {
			login := secret("login", "same")
			login.Type = kind
			return []client.Object{login, reloadingFrom("app", "login")("web")}
		}
	}
	lateInput := func(password string) build {
		return func(*widget) []client.Object {
			return []client.Object{reloadingFrom("app", "login")("web"), apply.Wave(1, secret("login", password))}
		}
	}
	only := func(objects ...client.Object) build { return func(*widget) []client.Object { return objects } }
	for name, test := range map[string]struct {
		old, next build
		want      []string
	}{
		"a StatefulSet is recreated with a new image": {database("db:1", "old"), database("db:2", "new"), []string{
			"0 Recreated StatefulSet db spec.serviceName" + image + " (restarts)", "1 Updated ConfigMap after data.text",
		}},
		"a StatefulSet is recreated around its pods": {database("db:1", "old"), database("db:1", "new"), []string{
			"0 Recreated StatefulSet db spec.serviceName",
		}},
		"a Secret that is reloaded is recreated": {retyped("example.com/old"), retyped("example.com/new"), []string{
			"0 Recreated Secret login", "0 Updated Deployment web" + reloaded + " (restarts)",
		}},
		"an input is written after its workload": {lateInput("old"), lateInput("new"), []string{
			"0 Updated Secret login", "0 Updated Deployment web" + reloaded + " (restarts)",
		}},
		"a hook comes before a prune": {
			only(deployment("old", "app")), only(apply.Hook(apply.PreSync, job("migrate", "m")), deployment("new", "app")),
			[]string{"0 Created Job migrate", "1 Created Deployment new", "1 Deleted Deployment old"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(newSpace(t), "w")
			f.deploy(test.old)
			f.mgr.Converges(t, f.says("w", apply.ReasonReady, ""))
			f.stop()
			if diff := cmp.Diff(test.want, f.planned(test.next)); diff != "" {
				t.Errorf("the plan (-want +got):\n%s", diff)
			}
		})
	}
}

func TestPlanShowsThatAFirstExternalResourceTakesOwnerReferencesOff(t *testing.T) {
	s := newSpace(t)
	s.create(widgetOf("w", "alice"))
	noActions := actor(func(context.Context, *widget, actingReader) (actions, error) { return nil, nil })
	mgr := s.act(noActions)
	mgr.Converges(t, s.isReady("w"))
	mgr.Stop()

	s.planActing(noActions).expect(t, 0, "1 unchanged")
	s.planActing(s.directory().syncs()).expect(t, 1, "~ update ConfigMap", "metadata.ownerReferences", `* create "alice"`)
}

func TestPlanShowsTheOwnerReferenceThatGoesWhileNothingIsApplied(t *testing.T) {
	for reason, want := range map[string]struct {
		why string
		// The exit codes are for a set that is in order, and for one with an owner reference to remove.
		codeInOrder, codeDue int
	}{
		apply.ReasonPaused:          {"paused: ", 0, 1},
		operator.ReasonInputMissing: {"waiting: ", 0, 1},
		operator.ReasonRenderFailed: {"failed: it is broken", 2, 2},
	} {
		t.Run(reason, func(t *testing.T) {
			s := newSpace(t)
			r := whileLabelled(func(context.Context, *widget, full.WidgetReader) ([]client.Object, error) {
				return []client.Object{configMap("data", "")}, nil
			})
			plan := func() output {
				return execute(t, "", []string{"plan", "--kubeconfig", s.Kubeconfig, "--namespace", s.namespace}, s.listing(r))
			}
			mgr := s.runListing(r)
			s.replace(s.readyWidget(), obstacles[reason])
			reconciletest.Eventually(t, s.says("w", reason, ""))
			mgr.Stop()
			plan().expect(t, want.codeInOrder, want.why, "0 to change")

			s.Kubectl(t, "annotate", "--namespace", s.namespace, "configmap", "data", "helm.sh/resource-policy=keep")
			plan().expect(t, want.codeDue, want.why, "~ update ConfigMap", "metadata.ownerReferences")
			if s.hasNoOwner(configMap("data", ""))() == nil {
				t.Fatal("the plan has removed the owner reference")
			}

			s.runListing(r)
			reconciletest.Eventually(t, s.hasNoOwner(configMap("data", "")))
			plan().expect(t, want.codeInOrder, want.why, "0 to change")
		})
	}
}

func TestPlanShowsThatAFirstExternalResourceTakesOwnerReferencesOffAnUnrenderedSet(t *testing.T) {
	s := newSpace(t)
	s.create(widgetOf("w", "alice"))
	mgr := s.act(actor(func(context.Context, *widget, actingReader) (actions, error) { return nil, nil }))
	mgr.Converges(t, s.isReady("w"))
	mgr.Stop()

	broken := s.directory().syncs().rendering(func(context.Context, *widget, actingReader) (actingObjects, error) {
		return actingObjects{}, errors.New("it is broken")
	})
	s.planActing(broken).expect(t, 2, "it is broken", "~ update ConfigMap", "metadata.ownerReferences", `* create "alice"`)
	s.act(broken)
	reconciletest.Eventually(t, s.hasNoOwner(configMap("w", "")))
}

func TestPlanFailsForAChangeThatWouldBeRefusedBehindAHook(t *testing.T) {
	f := newFleet(newSpace(t), "w")
	f.deploy(migrating("1", "app"))
	f.await(1, apply.ReasonReady)
	f.stop()
	f.create(configMap("taken", "a stranger's"))
	for words, spoil := range map[string]func(objects []client.Object) []client.Object{
		"spec.replicas": func(objects []client.Object) []client.Object {
			objects[2].(*appsv1.Deployment).Spec.Replicas = new(int32(-1))
			return objects
		},
		"is not ours": func(objects []client.Object) []client.Object { return append(objects, configMap("taken", "")) },
	} {
		spoilt := func(w *widget) []client.Object { return spoil(migrating("2", "app")(w)) }
		f.planOf(spoilt).expect(t, 2, "* run PreSync hook", "x refuse", words, "1 failed")
	}
}

func TestPlanFailsForABuildThatLeavesAServedOwnerWithoutAnInput(t *testing.T) {
	s := newSpace(t)
	s.create(&widget{ObjectMeta: named("served")}, &widget{ObjectMeta: named("waiting"), Spec: testv1.WidgetSpec{Secret: "absent"}})
	mgr := s.run(copies)
	reconciletest.Eventually(t, func() error {
		return errors.Join(s.says("served", apply.ReasonReady, "")(), s.says("waiting", operator.ReasonInputMissing, "")())
	})
	mgr.Stop()
	s.plan(copies).expect(t, 0, "1 unchanged, 1 waiting, 0 failed")

	var needsLicence render = func(ctx context.Context, _ *widget, read reader) (objects, error) {
		_, err := read.GetSecret(ctx, client.ObjectKey{Name: "licence"})
		return objects{}, err
	}
	s.plan(needsLicence).expect(t, 2, "this build lacks an input", "/licence does not exist", "1 waiting, 1 failed")
}

func TestPlanCountsTheQueueForEachCause(t *testing.T) {
	f := newFleet(newSpace(t), "a", "b", "c", "d")
	f.create(secret("a", "1"), secret("b", "1"), secret("shared", "1"))
	inputOf := map[string]string{"a": "a", "b": "b", "c": "shared", "d": "shared"}
	reading := func(w *widget) []client.Object { return []client.Object{reloadingFrom("app", inputOf[w.Name])(w.Name)} }
	f.deploy(reading)
	f.await(4, apply.ReasonReady)
	f.stop()
	for _, name := range []string{"a", "b", "shared"} {
		f.patch(secret(name, ""), `{"stringData": {"password": "2"}}`)
	}
	f.planOf(reading).expect(t, 1, "Pods would restart in 4 workloads. 1 owner would be queued.\n")
}
