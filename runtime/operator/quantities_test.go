package operator_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	excessiveQuantity = "1e-999999999"
	excessiveCause    = "the quantity is too large or too precise"
)

// resize sets a Widget's size without decoding the answer.
func (s space) resize(name, size string) {
	s.t.Helper()
	w := &unstructured.Unstructured{}
	w.SetAPIVersion("test.example.com/v1")
	w.SetKind("Widget")
	w.SetName(name)
	s.patch(w, `{"spec": {"size": "`+size+`"}}`)
}

// runAlone runs a controller with a single worker, which any parse that hangs would take.
func (s space) runAlone(r render) *reconciletest.Manager {
	options := s.options()
	options.Loop.Controller.MaxConcurrentReconciles = 1
	return s.Run(s.t, testv1ctrl.NewWidgetController(r, options).Setup, reconciletest.InNamespaces(s.namespace))
}

// newOwnerIsServed asserts that the controller is still at work.
func (s space) newOwnerIsServed(name string) {
	s.t.Helper()
	s.create(&widget{ObjectMeta: named(name), Spec: testv1.WidgetSpec{Text: "1Gi"}})
	reconciletest.Eventually(s.t, s.says(name, apply.ReasonReady, ""))
}

func TestExcessiveQuantityInASpecStopsOnlyItsOwnerAndThoseThatReadIt(t *testing.T) {
	s := newSpace(t)
	var r render = func(ctx context.Context, w *widget, read reader) (objects, error) {
		var err error
		if w.Name == "reader" {
			_, err = read.GetWidget(ctx, client.ObjectKey{Name: "early"})
		}
		return objects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Name, "")}}, err
	}
	s.create(&widget{ObjectMeta: named("early")}, &widget{ObjectMeta: named("reader")})
	s.resize("early", excessiveQuantity)
	s.runAlone(r)
	reconciletest.Eventually(t, s.hasEvent("spec.size: "+excessiveCause))
	reconciletest.Eventually(t, s.says("reader", operator.ReasonRenderFailed, "spec.size: "+excessiveCause))
	s.plan(r).expect(t, 2, "/early", "spec.size: "+excessiveCause)

	s.resize("early", "1Gi")
	reconciletest.Eventually(t, func() error {
		return errors.Join(s.says("early", apply.ReasonReady, "")(), s.says("reader", apply.ReasonReady, "")())
	})
	s.newOwnerIsServed("first")
}

func TestExcessiveQuantityThatArrivesDuringAPassTakesNoWorker(t *testing.T) {
	s := newSpace(t)
	s.create(&widget{ObjectMeta: named("racing")})
	s.runAlone(func(_ context.Context, w *widget, _ reader) (objects, error) {
		if w.Name == "racing" { // The write of its status then meets a conflict, and the loop reads the owner again.
			s.resize(w.Name, excessiveQuantity)
			return objects{}, errors.New("no matter")
		}
		return objects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Name, "")}}, nil
	})
	reconciletest.Eventually(t, s.hasEvent("spec.size: "+excessiveCause))
	s.newOwnerIsServed("next")
}

const sizedManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a, commit: "1234567e8901"}}
    spec: {containers: [{name: app, image: app, resources: {limits: {memory: "%s"}}}]}
`

// Each renderer takes the memory limit of a Deployment from the Widget's text.
func sizedRenderers() map[string]render {
	sized := chart.Must(chart.New(nil, fstest.MapFS{
		"Chart.yaml":            {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		"templates/server.yaml": {Data: fmt.Appendf(nil, sizedManifest, `"{{ .Release.Name }}"`, "{{ .Values.size }}")},
	}, chart.Options{}))
	return map[string]render{
		"an override": func(_ context.Context, w *widget, _ reader) (objects, error) {
			const patch = `spec: {template: {spec: {containers: [{name: app, resources: {limits: {memory: %q}}}]}}}`
			d, err := apply.Override(deployment(w.Name, "app"), fmt.Appendf(nil, patch, w.Spec.Text))
			return objects{Deployments: []*appsv1.Deployment{d}}, err
		},
		"a manifest": func(_ context.Context, w *widget, _ reader) (objects, error) {
			manifests, err := apply.Decode(strings.NewReader(fmt.Sprintf(sizedManifest, w.Name, w.Spec.Text)))
			return objects{Manifests: manifests}, err
		},
		"a chart's values": func(ctx context.Context, w *widget, _ reader) (objects, error) {
			manifests, err := sized.Render(ctx, w, map[string]string{"size": w.Spec.Text})
			return objects{Manifests: manifests}, err
		},
		"a typed object": func(_ context.Context, w *widget, _ reader) (objects, error) {
			size, err := resource.ParseQuantity(strings.Replace(w.Spec.Text, "-", "", 1)) // A large one is parsed at once.
			d := deployment(w.Name, "app")
			d.Spec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"memory": size}
			return objects{Deployments: []*appsv1.Deployment{d}}, err
		},
	}
}

func TestExcessiveQuantityInADependentIsRefusedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	for source, r := range sizedRenderers() {
		t.Run(source, func(t *testing.T) {
			s := newSpace(t)
			reconciletest.PlayNodes(t, s.Cluster, s.namespace)
			w := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: excessiveQuantity}}
			s.create(w)
			mgr := s.runAlone(r)
			reason := apply.ReasonApplyFailed
			if source == "an override" {
				reason = operator.ReasonRenderFailed
			}
			reconciletest.Eventually(t, s.says("w", reason, "containers[0].resources.limits.memory: "+excessiveCause))
			if sent := fmt.Sprint(mgr.Requests(reconciletest.Write, reconciletest.DryRun)); strings.Contains(sent, "deployments/w") {
				t.Errorf("it sent %s", sent)
			}
			s.newOwnerIsServed("next")
			s.patch(w, `{"spec": {"text": "1Gi"}}`)
			reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
		})
	}
}

func TestRenderRefusesAnExcessiveQuantity(t *testing.T) {
	const owner = `{apiVersion: test.example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: "` + excessiveQuantity + `"}}`
	execute(t, owner, []string{"render", "-"}, controllerOf(copies)).expect(t, 2, "spec.size: "+excessiveCause)
}
