package reconciletest_test

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/generated/corev1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// setup is the code under test. It gives each ConfigMap a team.
func setup(ctx context.Context, mgr manager.Manager) error {
	return corev1ctrl.NewConfigMapReconcileLoop("teams", mgr, reconcile.Options{}).RunConfigMapReconciler(ctx, &corev1ctrl.ConfigMapReconcilerFuncs{
		OnReconcileConfigMap: func(ctx context.Context, cm *corev1.ConfigMap) (reconcile.Result, error) {
			if cm.Labels["team"] != "" {
				return reconcile.Result{}, nil
			}
			metav1.SetMetaDataLabel(&cm.ObjectMeta, "team", "platform")
			return reconcile.Result{}, mgr.GetClient().Update(ctx, cm)
		},
	})
}

func TestReconcilerConvergesWhicheverWriteFails(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace(t), Name: "settings"}}
		if err := cluster.Client.Create(t.Context(), cm); err != nil {
			t.Fatal(err)
		}
		mgr := cluster.Run(t, setup, reconciletest.InNamespaces(cm.Namespace), fault)
		mgr.Converges(t, func() error {
			if err := cluster.Client.Get(t.Context(), client.ObjectKeyFromObject(cm), cm); err != nil || cm.Labels["team"] == "platform" {
				return err
			}
			return fmt.Errorf("the labels are %v", cm.Labels)
		})
	})
}
