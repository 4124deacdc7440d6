package operator_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

type (
	widget  = testv1.Widget
	reader  = testv1ctrl.WidgetReader
	objects = testv1ctrl.WidgetObjects
	render  = testv1ctrl.WidgetRendererFunc
)

var sharedCluster = reconciletest.Shared(reconciletest.Options{
	AddToScheme:    []func(*runtime.Scheme) error{controllerOf(render(nil)).AddToScheme},
	CRDPaths:       []string{"internal/fixture/config/test.example.com_widgets.yaml"},
	APIServerFlags: map[string]string{"enable-admission-plugins": "OwnerReferencesPermissionEnforcement"},
})

func controllerOf(r testv1ctrl.WidgetRenderer) operator.Controller {
	return testv1ctrl.NewWidgetController(r, operator.Options{})
}

// copies renders a ConfigMap with the Widget's text and, if it names a Secret, a copy of that.
var copies render = func(ctx context.Context, w *widget, read reader) (objects, error) {
	all := objects{ConfigMaps: []*corev1.ConfigMap{nil, configMap(w.Name, w.Spec.Text)}}
	if w.Spec.Secret == "" {
		return all, nil
	}
	secret, err := read.GetSecret(ctx, client.ObjectKey{Name: w.Spec.Secret})
	if err != nil {
		return all, fmt.Errorf("spec.secret: %w", err)
	}
	all.Secrets = []*corev1.Secret{{ObjectMeta: named(w.Name + "-copy"), Data: secret.Data}}
	return all, nil
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func configMap(name, text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(name), Data: map[string]string{"text": text}}
}

func secret(name, password string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named(name), StringData: map[string]string{"password": password}}
}

func podTemplate(name, image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image}}},
	}
}

func deployment(name, image string) *appsv1.Deployment {
	pod := podTemplate(name, image)
	return &appsv1.Deployment{
		ObjectMeta: named(name),
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod},
	}
}

// A space is one test's namespace in the shared cluster.
type space struct {
	*reconciletest.Cluster
	t         *testing.T
	namespace string
}

func newSpace(t *testing.T) space {
	t.Parallel()
	cluster := sharedCluster(t)
	return space{cluster, t, cluster.Namespace(t)}
}

func (s space) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s space) options() operator.Options {
	return operator.Options{Apply: apply.Options{Namespaces: []string{s.namespace}}}
}

func (s space) run(r testv1ctrl.WidgetRenderer) *reconciletest.Manager {
	s.t.Helper()
	return s.Run(s.t, testv1ctrl.NewWidgetController(r, s.options()).Setup, reconciletest.InNamespaces(s.namespace))
}

func (s space) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.namespace, Name: name}
}

func (s space) create(all ...client.Object) {
	s.t.Helper()
	for _, obj := range all {
		obj.SetNamespace(s.namespace)
		s.must(s.Client.Create(s.t.Context(), obj))
	}
}

func (s space) patch(obj client.Object, patch string) {
	s.t.Helper()
	obj.SetNamespace(s.namespace)
	s.must(s.Client.Patch(s.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (s space) get(name string, obj client.Object) error {
	return s.Client.Get(s.t.Context(), s.key(name), obj)
}

// says is a check that a Widget's status is up to date, and that Ready has reason and words.
func (s space) says(name, reason, words string) func() error {
	return func() error {
		var w widget
		if err := s.get(name, &w); err != nil {
			return err
		}
		ready := meta.FindStatusCondition(w.Status.Conditions, apply.ConditionReady)
		if ready == nil || ready.Reason != reason || !strings.Contains(ready.Message, words) ||
			ready.ObservedGeneration != w.Generation || w.Status.ObservedGeneration != w.Generation {
			return fmt.Errorf("generation %d has the status %+v, want %s and %q", w.Generation, w.Status, reason, words)
		}
		return nil
	}
}

// holds is a check that a ConfigMap has the text.
func (s space) holds(name, text string) func() error {
	return func() error {
		var stored corev1.ConfigMap
		if err := s.get(name, &stored); err != nil {
			return err
		}
		if stored.Data["text"] != text {
			return fmt.Errorf("ConfigMap %s holds %q, want %q", name, stored.Data["text"], text)
		}
		return nil
	}
}

func expectWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, want := range words {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
