package operator_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	full "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/full/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// runBackups runs a second operator for Widgets. It needs the Secret "bucket", and fails if the text says so.
func (s space) runBackups(condition string) *reconciletest.Manager {
	var r full.WidgetRendererFunc = func(ctx context.Context, w *widget, read full.WidgetReader) (full.WidgetObjects, error) {
		_, err := read.GetSecret(ctx, client.ObjectKey{Name: "bucket"})
		if w.Spec.Text == "fail" {
			err = errors.New("no backups")
		}
		return full.WidgetObjects{ConfigMaps: []*corev1.ConfigMap{configMap("backups", "")}}, err
	}
	options := s.options()
	options.Condition = condition
	return s.Run(s.t, full.NewWidgetController(r, options).Setup, reconciletest.InNamespaces(s.namespace))
}

// hasBackups is a check of the condition Backups, for the Widget's present generation.
func (s space) hasBackups(reason string) func() error {
	return func() error {
		var w widget
		s.must(s.get("w", &w))
		got := meta.FindStatusCondition(w.Status.Conditions, "Backups")
		if got == nil || got.Reason != reason || got.ObservedGeneration != w.Generation {
			return fmt.Errorf("generation %d has the status %+v, want Backups with %s", w.Generation, w.Status, reason)
		}
		return nil
	}
}

func TestTwoOperatorsWithConditionsOfTheirOwnShareAnOwner(t *testing.T) {
	s := newSpace(t)
	w := &widget{ObjectMeta: named("w")}
	s.create(w)
	first, second := s.run(copies), s.runBackups("Backups")
	second.Converges(t, func() error {
		return errors.Join(s.says("w", apply.ReasonReady, "")(), s.hasBackups(operator.ReasonInputMissing)())
	})
	first.Quiet(t)
	s.create(secret("bucket", ""))
	reconciletest.Eventually(t, s.hasBackups(apply.ReasonReady))

	// Tools trust Ready once status.observedGeneration is current, so only the controller of Ready may advance it.
	first.Stop()
	s.patch(w, `{"spec": {"text": "fail"}}`)
	reconciletest.Eventually(t, s.hasBackups(operator.ReasonRenderFailed))
	s.must(s.get("w", w))
	if w.Status.ObservedGeneration != 1 || !meta.IsStatusConditionTrue(w.Status.Conditions, apply.ConditionReady) {
		t.Errorf("the second operator left the status %+v", w.Status)
	}
}

func TestLoneControllerWithANamedConditionSetsNoReady(t *testing.T) {
	s := newSpace(t)
	w := &widget{ObjectMeta: named("w")}
	s.create(w, secret("bucket", ""))
	s.runBackups("Backups")
	reconciletest.Eventually(t, s.hasBackups(apply.ReasonReady))
	s.must(s.get("w", w))
	if len(w.Status.Conditions) != 1 || w.Status.ObservedGeneration != 1 {
		t.Errorf("the status is %+v", w.Status)
	}
}

func TestFightOverReadyIsReportedWithItsRemedy(t *testing.T) {
	s := newSpace(t)
	s.create(&widget{ObjectMeta: named("w")})
	s.run(copies)
	s.runBackups("")
	reconciletest.Eventually(t, s.hasEvent("operator.Options.Condition"))
}

func TestBadNameOfAConditionIsRefused(t *testing.T) {
	controller := testv1ctrl.NewWidgetController(copies, operator.Options{Condition: "Backups ready"})
	execute(t, "", []string{"render", "-"}, controller).expect(t, 2, `Options.Condition is "Backups ready"`)
}
