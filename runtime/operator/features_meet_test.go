package operator_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	actingctrl "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/acting/generated/testv1ctrl"
	full "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/full/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// The tests of this file are the smallest forms of histories in which package modeltest has found a fault.

func TestPlanOfAnOwnerWithExternalResourcesIsEmptyOnceItIsReady(t *testing.T) {
	s := newSpace(t)
	syncs := s.directory().syncs()
	s.create(widgetOf("w", "alice"))
	s.act(syncs).Converges(t, s.says("w", apply.ReasonReady, ""))
	args := []string{"plan", "--kubeconfig", s.Kubeconfig, "--namespace", s.namespace}
	execute(t, "", args, actingctrl.NewWidgetController(syncs, s.options())).expect(t, 0)
}

func TestWorkloadThatIsTakenBackRestartsOnlyIfItsInputHasChanged(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	s.runListing(func(_ context.Context, w *widget, _ full.WidgetReader) ([]client.Object, error) {
		server := readingAll(deployment("server", "server"), []string{"settings"}, nil)
		return []client.Object{configMap("settings", w.Spec.Text), apply.Keep(apply.Reload(server))}, nil
	})
	// live lets a Widget with the text come and go, and returns what its pods were last restarted by.
	live := func(text string) string {
		w := &widget{ObjectMeta: named("w")}
		w.Spec.Text = text
		s.create(w)
		reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
		var server appsv1.Deployment
		s.must(s.get("server", &server))
		s.must(s.Client.Delete(t.Context(), w))
		reconciletest.Eventually(t, s.gone(w))
		return server.Spec.Template.Annotations["reconciler-gen.dev/reloaded"]
	}
	first, changed, same := live("old"), live("new"), live("new")
	if changed == first || same != changed {
		t.Errorf("the pods were restarted by %q, %q and %q, want a restart for the second Widget only", first, changed, same)
	}
}

// hasMigrated is a check that the migration of the Widget "a" has succeeded with the image.
func (f *fleet) hasMigrated(image string) func() error {
	return func() error {
		var migration batchv1.Job
		if err := f.get("a-migrate", &migration); err != nil {
			return err
		}
		if got := migration.Spec.Template.Spec.Containers[0].Image; got != image || migration.Status.Succeeded == 0 {
			return fmt.Errorf("the migration %s has the status %+v, want a success of %s", got, migration.Status, image)
		}
		return nil
	}
}

func TestGoingBackRunsAHookAgainWhoseSuccessorWasNeverRecorded(t *testing.T) {
	f := newFleet(newSpace(t), "a")
	f.deploy(migrating("1", "app"))
	f.await(1, apply.ReasonReady)
	cannotRecord := func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Class == reconciletest.Write && strings.Contains(r.Path, "/widgets/") {
			return reconciletest.ServerError(), nil
		}
		return send()
	}
	f.deploy(migrating("2", "app"), reconciletest.Intercept(cannotRecord))
	reconciletest.Eventually(t, f.hasMigrated("migrate:2"))

	f.deploy(migrating("1", "app"))
	f.mgr.Converges(t, func() error {
		return errors.Join(f.hasMigrated("migrate:1")(), f.says("a", apply.ReasonReady, "")())
	})
}

func TestChangeThatWaitsBehindAFailedHookIsTriedOnlyOnce(t *testing.T) {
	f := newFleet(newSpace(t), "a")
	f.deploy(migrating("1", "app"))
	f.await(1, apply.ReasonReady)
	f.nodes.Fail(reconciletest.Named("a-migrate"))
	f.deploy(func(w *widget) []client.Object {
		objects := migrating("2", "app")(w)
		objects[1].SetLabels(map[string]string{"restarts": "nothing"})
		return objects
	})
	f.mgr.Converges(t, f.says("a", apply.ReasonHookFailed, ""))
}

func TestWorkloadThatRecoversJustBeforeItsWriteIsPaced(t *testing.T) {
	f := newFleet(newSpace(t), "a", "b")
	f.deploy(serving("good"))
	f.await(2, apply.ReasonReady)
	// Only a gets the first bad build: b must not be queued already, or it would wait although it is unhealthy.
	images := map[string]string{"a": "bad", "b": "good"}
	f.deploy(func(w *widget) []client.Object { return serving(images[w.Name])(w) })
	holder, _ := f.stalls(0)
	f.stop()
	f.nodes.Hold(reconciletest.Named("b"))
	f.setStatus(deployment("b", ""), `"readyReplicas": 0, "availableReplicas": 0`)

	recovers := sync.OnceValue(func() error { return reconciletest.RollOut(t.Context(), f.Client, f.key("b")) })
	beforeWrite := func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Class == reconciletest.Write && strings.HasSuffix(r.Path, "/deployments/b") {
			_ = recovers() // The test reads the error below.
		}
		return send()
	}
	f.deploy(serving("bad"), reconciletest.Intercept(beforeWrite))
	f.mgr.Converges(t, func() error {
		var w appsv1.Deployment
		if err := f.get("b", &w); err != nil || w.Status.AvailableReplicas == 0 {
			return errors.Join(err, errors.New("it has not recovered"))
		}
		return errors.Join(f.says("b", apply.ReasonRolloutQueued, "")(), f.running("bad", holder)())
	})
	f.must(recovers())
}
