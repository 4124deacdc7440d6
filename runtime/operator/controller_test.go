package operator_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/appsv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestFailedRenderWritesAndPrunesNothing(t *testing.T) {
	s := newSpace(t)
	decoded := func(text string) []client.Object {
		manifests, err := apply.Decode(strings.NewReader(text))
		s.must(err)
		return manifests
	}
	ownedManifest := decoded("{apiVersion: v1, kind: ConfigMap, metadata: {name: second}, data: {text: kept}}")
	foreignManifest := decoded("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: budget}}")
	var failures atomic.Int64
	mgr := s.run(render(func(ctx context.Context, w *widget, read reader) (objects, error) {
		half := objects{ConfigMaps: []*corev1.ConfigMap{configMap("first", w.Spec.Text)}}
		switch w.Spec.Text {
		case "error":
			failures.Add(1)
			return half, errors.New("out of ideas")
		case "panic":
			panic("out of range")
		case "another NotFound":
			return half, apierrors.NewNotFound(corev1.Resource("pods"), "gone")
		case "a missing input and an error":
			_, err := read.GetSecret(ctx, client.ObjectKey{Name: "absent"})
			return half, errors.Join(err, errors.New("and more"))
		case "an empty key":
			_, err := read.GetSecret(ctx, client.ObjectKey{})
			return half, err
		case "a foreign manifest":
			half.Manifests = foreignManifest
		case "a foreign struct":
			half.Manifests = []client.Object{&corev1.Service{ObjectMeta: named("web")}}
		default:
			half.Manifests = ownedManifest
		}
		return half, nil
	}))
	w := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "kept"}}
	s.create(w)
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))

	for text, words := range map[string]string{
		"error":                        "out of ideas",
		"panic":                        "the renderer panicked: out of range",
		"another NotFound":             `pods "gone" not found`,
		"a missing input and an error": "and more",
		"an empty key":                 "the key has no name",
		"a foreign manifest":           "add PodDisruptionBudget.policy to `owns` of Widget in codegen.yaml",
		"a foreign struct":             "add Service to `owns`",
	} {
		s.patch(w, fmt.Sprintf(`{"spec": {"text": %q}}`, text))
		reconciletest.Eventually(t, s.says("w", operator.ReasonRenderFailed, words))
		s.must(errors.Join(s.holds("first", "kept")(), s.holds("second", "kept")()))
	}
	expectWords(t, mgr.Log(), "controller_test.go") // The panic's stack.

	s.create(&widget{ObjectMeta: named("retried"), Spec: testv1.WidgetSpec{Text: "error"}})
	before := failures.Load()
	reconciletest.Eventually(t, func() error {
		if failures.Load() < before+4 {
			return errors.New("a failed render is not tried again")
		}
		return nil
	})
}

// attentive has both optional interfaces.
type attentive struct {
	render
	mayGo *atomic.Bool
}

func (attentive) ObserveWidget(_ context.Context, w *widget, result apply.Result) error {
	w.Status.Objects = len(result.Objects)
	if w.Spec.Text == "overruled" {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{
			Type: apply.ConditionReady, Status: metav1.ConditionFalse, Reason: "Overruled", ObservedGeneration: w.Generation,
		})
	}
	return nil
}

func (attentive) WidgetFinalizerName() string { return "example.com/cleanup" }

func (a attentive) FinalizeWidget(context.Context, *widget) error {
	if !a.mayGo.Swap(true) {
		return reconcile.RetryAfter(time.Millisecond)
	}
	return nil
}

func TestRendererMayObserveAndFinalize(t *testing.T) {
	s := newSpace(t)
	r := attentive{copies, new(atomic.Bool)}
	mgr := s.run(r)
	w := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "overruled"}}
	s.create(w)
	mgr.Converges(t, s.says("w", "Overruled", ""))
	s.must(s.get("w", w))
	if w.Status.Objects != 1 || !slices.Contains(w.Finalizers, "example.com/cleanup") {
		t.Errorf("the Widget has the status %+v and the finalizers %q", w.Status, w.Finalizers)
	}

	s.must(s.Client.Delete(t.Context(), w))
	reconciletest.Eventually(t, func() error { return reconciletest.Gone(t.Context(), s.Client, w) })
	if !r.mayGo.Load() {
		t.Error("it went without being finalized")
	}
}

type (
	wrongSignature  struct{ render }
	pointerReceiver struct{ render }
	halfFinalizer   struct{ render }
)

func (wrongSignature) ObserveWidget(*widget, apply.Result)                          {}
func (*pointerReceiver) ObserveWidget(context.Context, *widget, apply.Result) error { return nil }
func (halfFinalizer) FinalizeWidget(context.Context, *widget) error                 { return nil }

func TestSetupNamesEachMistake(t *testing.T) {
	s := newSpace(t)
	mgr, err := manager.New(s.Config, manager.Options{Scheme: runtime.NewScheme()})
	s.must(err)
	for words, controller := range map[string]operator.Controller{
		"the renderer is nil":               controllerOf(nil),
		"renderer is nil":                   controllerOf(render(nil)),
		"ObserveWidget is func(*v1.Widget,": controllerOf(wrongSignature{copies}),
		"pointer receiver":                  controllerOf(pointerReceiver{copies}),
		"WidgetFinalizerName":               controllerOf(halfFinalizer{copies}),
		"call the controller's AddToScheme": controllerOf(&pointerReceiver{copies}),
		"Options.Apply.FieldManager":        testv1ctrl.NewWidgetController(copies, operator.Options{Apply: apply.Options{FieldManager: "other"}}),
		"Options.Loop.Dependents":           testv1ctrl.NewWidgetController(copies, operator.Options{Loop: reconcile.Options{Dependents: &apply.Applier{}}}),
	} {
		expectWords(t, fmt.Sprint(controller.Setup(t.Context(), mgr)), "controller for Widget", words)
	}
}

func TestControllerMayOwnItsOwnKind(t *testing.T) {
	s := newSpace(t)
	// Each Widget has a child with one letter less, and the last one has a ConfigMap.
	mgr := s.run(render(func(_ context.Context, w *widget, _ reader) (objects, error) {
		if len(w.Spec.Text) == 1 {
			return objects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Name, "leaf")}}, nil
		}
		return objects{Widgets: []*widget{{ObjectMeta: named(w.Name + "x"), Spec: testv1.WidgetSpec{Text: w.Spec.Text[1:]}}}}, nil
	}))
	root := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "abc"}}
	s.create(root)
	mgr.Converges(t, func() error { return errors.Join(s.says("w", apply.ReasonReady, "")(), s.holds("wxx", "leaf")()) })

	s.patch(root, `{"spec": {"text": "ab"}}`)
	mgr.Converges(t, func() error {
		return errors.Join(s.says("w", apply.ReasonReady, "")(), s.holds("wx", "leaf")(),
			reconciletest.Gone(t.Context(), s.Client, &widget{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "wxx"}}))
	})
}

func TestControllerForABuiltInKindLeavesItsStatusAlone(t *testing.T) {
	s := newSpace(t)
	images := appsv1ctrl.NewDeploymentController(appsv1ctrl.DeploymentRendererFunc(
		func(_ context.Context, d *appsv1.Deployment, _ appsv1ctrl.DeploymentReader) (appsv1ctrl.DeploymentObjects, error) {
			image := configMap(d.Name+"-image", d.Spec.Template.Spec.Containers[0].Image)
			return appsv1ctrl.DeploymentObjects{ConfigMaps: []*corev1.ConfigMap{image}}, nil
		}), s.options())
	// The Deployment is a dependent of one controller and an owner in the other, under one field manager.
	widgets := testv1ctrl.NewWidgetController(render(func(_ context.Context, w *widget, _ reader) (objects, error) {
		return objects{Deployments: []*appsv1.Deployment{deployment("web", w.Spec.Text)}, ConfigMaps: []*corev1.ConfigMap{configMap("own", "")}}, nil
	}), s.options())
	mgr := s.Run(t, func(ctx context.Context, mgr manager.Manager) error {
		return errors.Join(images.Setup(ctx, mgr), widgets.Setup(ctx, mgr))
	}, reconciletest.InNamespaces(s.namespace))

	w := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "app:1"}}
	s.create(w)
	reconciletest.Eventually(t, s.holds("web-image", "app:1"))
	s.patch(w, `{"spec": {"text": "app:2"}}`)
	mgr.Converges(t, func() error { return errors.Join(s.holds("web-image", "app:2")(), s.holds("own", "")()) })

	var stored appsv1.Deployment
	s.must(s.get("web", &stored))
	if stored.Status.ObservedGeneration != 0 {
		t.Errorf("the Deployment has the status %+v, which only its own controller may write", stored.Status)
	}
}

func TestRefusedRoleNamesTheRightsToAdd(t *testing.T) {
	s := newSpace(t)
	verbs := []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	role := &rbacv1.Role{ObjectMeta: named("operator"), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"", "apps", "batch", "rbac.authorization.k8s.io"}, Resources: []string{"configmaps", "secrets", "deployments", "jobs", "roles"}, Verbs: verbs},
		{APIGroups: []string{"test.example.com", "events.k8s.io"}, Resources: []string{"*"}, Verbs: verbs},
	}}
	s.create(role, &rbacv1.RoleBinding{
		ObjectMeta: named("operator"),
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: "operator"},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: s.namespace}},
	})
	granted := []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods", "secrets"}, Verbs: []string{"get", "list"}},
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: []string{"db"}, Verbs: []string{"update"}},
	}
	controller := testv1ctrl.NewWidgetController(render(func(context.Context, *widget, reader) (objects, error) {
		return objects{Roles: []*rbacv1.Role{{ObjectMeta: named("app"), Rules: granted}}}, nil
	}), s.options())
	s.AddUser(t, s.namespace).Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace))

	s.create(&widget{ObjectMeta: named("w")})
	reconciletest.Eventually(t, s.says("w", apply.ReasonApplyFailed, "add `// +kubebuilder:rbac:groups=\"\",resources=pods,verbs=get;list` and "+
		"`// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,resourceNames=db,verbs=update` to its code"))

	role.Rules = append(role.Rules, granted...)
	s.must(s.Client.Update(t.Context(), role))
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
}

func TestLeftoversAreFoundWithoutTheRecord(t *testing.T) {
	s := newSpace(t)
	mgr := s.run(copies)
	w := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Secret: "input"}}
	s.create(secret("input", "first"), w)
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
	leftover := &corev1.Secret{}
	s.must(s.get("w-copy", leftover))

	mgr.Stop()
	s.patch(w, `{"metadata": {"annotations": null}, "spec": {"secret": null}}`)
	mgr.Restart(t)
	reconciletest.Eventually(t, func() error { return reconciletest.Gone(t.Context(), s.Client, leftover) })
}

func TestOwnedKindsAreWatchedBeforeThereIsAnOwner(t *testing.T) {
	s := newSpace(t)
	mgr := s.run(copies)
	reconciletest.Eventually(t, func() error {
		watches := fmt.Sprint(mgr.Requests(reconciletest.Watch))
		for _, resource := range []string{"configmaps", "secrets", "deployments", "jobs", "roles"} {
			if !strings.Contains(watches, s.namespace+"/"+resource) {
				return fmt.Errorf("%s are not among %s", resource, watches)
			}
		}
		return nil
	})
}

func TestOnlyAnExplicitWishDeletesEveryDependent(t *testing.T) {
	s := newSpace(t)
	optional := render(func(ctx context.Context, w *widget, read reader) (objects, error) {
		switch w.Spec.Text {
		case "empty":
			return objects{}, nil
		case "none, and a failure":
			return objects{}, errors.Join(operator.ErrNoDependents, errors.New("timed out"))
		case "none":
			return objects{}, operator.ErrNoDependents
		}
		return copies(ctx, w, read)
	})
	mgr := s.run(optional)
	w := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "kept"}}
	s.create(w)
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))

	s.patch(w, `{"spec": {"text": "empty"}}`)
	reconciletest.Eventually(t, s.says("w", apply.ReasonApplyFailed, "return operator.ErrNoDependents"))
	s.patch(w, `{"spec": {"text": "none, and a failure"}}`)
	reconciletest.Eventually(t, s.says("w", operator.ReasonRenderFailed, "timed out"))
	s.must(s.holds("w", "kept")())

	mgr.Stop()
	s.patch(w, `{"spec": {"text": "none"}}`)
	s.plan(optional).expect(t, 1, "all of its dependents would be deleted")
	mgr.Restart(t).Converges(t, func() error {
		return errors.Join(s.says("w", apply.ReasonReady, "")(), reconciletest.Gone(t.Context(), s.Client, &corev1.ConfigMap{ObjectMeta: w.ObjectMeta}))
	})
	s.plan(optional).expect(t, 0, "1 unchanged")
}
