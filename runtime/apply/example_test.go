package apply_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/reconcilergen/reconciler-gen/generated/appsv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// Each Deployment gets a Service.
func Example() {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	applier, err := apply.New(mgr, apply.Options{FieldManager: "expose"})
	if err != nil {
		log.Fatal(err)
	}
	expose := func(ctx context.Context, d *appsv1.Deployment) (reconcile.Result, error) {
		_, err := applier.Apply(ctx, d, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: d.Name},
			Spec:       corev1.ServiceSpec{Selector: d.Spec.Template.Labels, Ports: []corev1.ServicePort{{Port: 80}}},
		})
		return reconcile.Result{}, err
	}

	ctx := ctrl.SetupSignalHandler()
	loop := appsv1ctrl.NewDeploymentReconcileLoop("expose", mgr, reconcile.Options{Dependents: applier})
	if err := loop.RunDeploymentReconciler(ctx, appsv1ctrl.DeploymentReconcilerFuncs{OnReconcileDeployment: expose}); err != nil {
		log.Fatal(err)
	}
	log.Fatal(mgr.Start(ctx))
}

func ExampleDecode() {
	objects, err := apply.Decode(strings.NewReader(`
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-upgrade}
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(objects[0].GetName(), objects[0].GetAnnotations()["reconciler-gen.dev/hook"])
	// Output: migrate PreUpgrade
}

func ExampleResult_Condition() {
	result := apply.Result{Objects: []apply.Outcome{
		{ID: apply.ID{Kind: "Service", Namespace: "shop", Name: "web"}, Action: apply.Unchanged, Health: apply.Healthy},
		{ID: apply.ID{Kind: "Deployment", Namespace: "shop", Name: "web"}, Action: apply.Updated, Health: apply.Progressing},
	}}
	ready := result.Condition()
	fmt.Println(ready.Status, ready.Reason, ready.Message)
	// Output: False Progressing waiting for Deployment shop/web
}
