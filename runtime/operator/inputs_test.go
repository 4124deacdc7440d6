package operator_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// gadgetDefinition defines a kind that no other test has, in v1 and v2.
func (s space) gadgetDefinition() *apiextensionsv1.CustomResourceDefinition {
	group := s.namespace + ".example.com"
	schema := &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: named("gadgets." + group),
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Gadget", Plural: "gadgets"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{
				{Name: "v1", Served: true, Schema: schema}, {Name: "v2", Served: true, Storage: true, Schema: schema},
			},
		},
	}
}

func (s space) gadget(name string) *unstructured.Unstructured {
	gadget := &unstructured.Unstructured{Object: map[string]any{"apiVersion": s.namespace + ".example.com/v1", "kind": "Gadget"}}
	gadget.SetNamespace(s.namespace)
	gadget.SetName(name)
	return gadget
}

func (s space) installGadgets(names ...string) *apiextensionsv1.CustomResourceDefinition {
	definition := s.gadgetDefinition()
	s.must(s.Client.Create(s.t.Context(), definition))
	for _, name := range names {
		reconciletest.Eventually(s.t, func() error { return s.Client.Create(s.t.Context(), s.gadget(name)) })
	}
	return definition
}

func (s space) logs(mgr *reconciletest.Manager, words ...string) func() error {
	return func() error {
		for line := range strings.Lines(mgr.Log()) {
			missing := func(word string) bool { return !strings.Contains(line, word) }
			if !slices.ContainsFunc(words, missing) {
				return nil
			}
		}
		return fmt.Errorf("no line of the log has all of %q", words)
	}
}

func TestRetiredVersionOfAnInputIsNotTakenForAMissingObject(t *testing.T) {
	s := newSpace(t)
	definition := s.installGadgets("a", "b")
	w := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "a"}}
	s.create(w)
	mgr := s.run(render(func(ctx context.Context, w *widget, _ reader) (objects, error) {
		all := objects{ConfigMaps: []*corev1.ConfigMap{configMap("always", "")}}
		err := reconcile.Read(ctx, client.ObjectKey{Name: w.Spec.Text}, s.gadget(""))
		if err == nil {
			all.ConfigMaps = append(all.ConfigMaps, configMap("of-the-gadget", ""))
		}
		return all, client.IgnoreNotFound(err)
	}))
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))

	serveV1 := func(served bool) {
		s.Kubectl(t, "patch", "crd", definition.Name, "--type=json",
			fmt.Sprintf(`-p=[{"op": "replace", "path": "/spec/versions/0/served", "value": %t}]`, served))
	}
	serveV1(false)
	reconciletest.Eventually(t, func() error {
		if s.get("a", s.gadget("")) == nil {
			return errors.New("v1 is still served")
		}
		return nil
	})
	s.patch(w, `{"spec": {"text": "b"}}`)
	reconciletest.Eventually(t, s.says("w", operator.ReasonRenderFailed, `no matches for kind "Gadget"`))
	s.must(s.holds("of-the-gadget", "")())

	serveV1(true)
	mgr.Converges(t, s.says("w", apply.ReasonReady, ""))
}

func TestInputThatCameAndWentWhileItsWatchWasDownIsGone(t *testing.T) {
	s := newSpace(t)
	secrets := &outage{resource: "secrets"}
	controller := testv1ctrl.NewWidgetController(copies, s.options())
	s.Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace), reconciletest.Intercept(secrets.intercept))
	s.create(&widget{ObjectMeta: named("opener"), Spec: testv1.WidgetSpec{Secret: "absent"}})
	reconciletest.Eventually(t, s.says("opener", operator.ReasonInputMissing, ""))

	endOutage := secrets.begin()
	input := secret("input", "brief")
	s.create(input, &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Secret: "input"}})
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
	s.must(s.Client.Delete(t.Context(), input))
	endOutage()
	reconciletest.Eventually(t, s.says("w", operator.ReasonInputMissing, "/input does not exist"))
}

func TestOptionalKindWakesItsReaderAsItComesAndGoes(t *testing.T) {
	s := newSpace(t)
	s.create(&widget{ObjectMeta: named("w")})
	mgr := s.run(render(func(ctx context.Context, _ *widget, _ reader) (objects, error) {
		var state string
		switch err := reconcile.Read(ctx, client.ObjectKey{Name: "g"}, s.gadget("")); {
		case err == nil:
			state = "found"
		case meta.IsNoMatchError(err):
			state = "no kind"
		case apierrors.IsNotFound(err):
			state = "no object"
		default:
			return objects{}, err
		}
		return objects{ConfigMaps: []*corev1.ConfigMap{configMap("state", state)}}, nil
	}))
	mgr.Converges(t, s.holds("state", "no kind"))

	definition := s.installGadgets("g")
	mgr.Converges(t, s.holds("state", "found"))

	s.must(s.Client.Delete(t.Context(), definition))
	mgr.Converges(t, s.holds("state", "no kind"))
}

// reloadsFromOutside renders a Deployment whose pods read the Secret "input".
var reloadsFromOutside render = func(context.Context, *widget, reader) (objects, error) {
	workload := deployment("app", "app:1")
	input := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "input"}}
	workload.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: input}}
	return objects{Deployments: []*appsv1.Deployment{apply.Reload(workload)}}, nil
}

func TestLogNamesTheInputThatWakesAnOwner(t *testing.T) {
	s := newSpace(t)
	input := secret("input", "first")
	s.create(input, &widget{ObjectMeta: named("w")})
	mgr := s.run(reloadsFromOutside)
	reconciletest.Eventually(t, s.says("w", apply.ReasonProgressing, ""))

	s.patch(input, `{"stringData": {"password": "second"}}`)
	reconciletest.Eventually(t, s.logs(mgr, "Waking the owner", s.namespace+"/w", "Secret "+s.namespace+"/input", "changed"))
	s.must(s.Client.Delete(t.Context(), input))
	reconciletest.Eventually(t, s.logs(mgr, "Waking the owner", s.namespace+"/w", "Secret "+s.namespace+"/input", "deleted"))
}

func TestUnchangedPassWithAnOutsideInputRepeatsTheLastOne(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	s.create(secret("input", "first"), &widget{ObjectMeta: named("w")})
	mgr := s.run(reloadsFromOutside)
	mgr.Converges(t, s.says("w", apply.ReasonReady, ""))
	mgr.Resync(t)
	s.must(s.logs(mgr, "Nothing has changed since the last pass")())
}
