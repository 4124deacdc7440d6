package operator_test

import (
	"context"
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	stateful "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/stateful/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// renderStateful renders a StatefulSet whose size is the Widget's text, in the storage class that is named after its namespace.
func renderStateful(_ context.Context, w *widget, _ stateful.WidgetReader) (stateful.WidgetObjects, error) {
	pod := podTemplate("db", "db")
	if w.Spec.Secret != "" {
		pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{fromSecret(w.Spec.Secret)}
	}
	db := &appsv1.StatefulSet{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod,
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: named("data"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: new(w.Namespace),
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse(w.Spec.Text)}},
		}}},
	}}
	return stateful.WidgetObjects{StatefulSets: []*appsv1.StatefulSet{apply.Reload(apply.Recreate(db))}}, nil
}

func TestRoleForStatefulSetsIsEnoughAndEveryVerbIsNeeded(t *testing.T) {
	t.Parallel()
	tryRights(t, statefulRole, space.liveWithState, "pods", "persistentvolumeclaims", "resourcequotas")
}

// liveWithState grows two claims, and then deletes the Widget in the middle of growing them again.
func (s space) liveWithState(rights []rbacv1.PolicyRule) (refused string) {
	reconciletest.PlayNodes(s.t, s.Cluster, s.namespace)
	w, db, pod := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "1Gi"}}, &appsv1.StatefulSet{}, &corev1.Pod{ObjectMeta: named("db-0")}
	s.create(&storagev1.StorageClass{ObjectMeta: named(s.namespace), Provisioner: "example.com/none", AllowVolumeExpansion: new(true)}, w)
	terminating := func() error {
		if err := s.get("db", db); err != nil || db.DeletionTimestamp == nil {
			return errors.Join(err, errors.New("the StatefulSet is not being deleted"))
		}
		return nil
	}
	collectGarbage := func() {
		s.patch(pod, `{"metadata": {"ownerReferences": null}}`)
		s.patch(&corev1.Pod{ObjectMeta: named("db-1")}, `{"metadata": {"ownerReferences": null}}`)
		s.patch(db, `{"metadata": {"finalizers": null}}`)
	}
	return s.runWith(rights, statefulController(operator.Options{}, withReplicas(2)), func(plans func() error) []step {
		return []step{
			{nil, s.says("w", apply.ReasonReady, "")},
			{func() { s.patch(w, `{"spec": {"text": "2Gi"}}`) }, terminating},
			{collectGarbage, s.says("w", apply.ReasonReady, "")},
			{nil, plans},
			{func() { s.patch(w, `{"spec": {"text": "3Gi"}}`) }, terminating},
			{func() { s.must(s.Client.Delete(s.t.Context(), w)); collectGarbage() }, s.gone(w)},
			{nil, s.gone(pod)},
		}
	})
}

func TestReloadOfAnUndeclaredKindSaysWhatToAdd(t *testing.T) {
	s := newSpace(t)
	s.create(secret("outside", ""), &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "1Gi", Secret: "outside"}})
	controller := stateful.NewWidgetController(stateful.WidgetRendererFunc(renderStateful), s.options())
	const advice = "add Secret to `reads` of Widget in codegen.yaml"
	execute(t, "", []string{"plan", "--kubeconfig", s.Kubeconfig, "-n", s.namespace}, controller).expect(t, 2, advice)
	s.Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace)).Converges(t, s.says("w", apply.ReasonApplyFailed, advice))
}
