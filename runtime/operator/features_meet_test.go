package operator_test

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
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
