package reconcile_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/generated/corev1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// A program meets the loop through generated code, and configures it with Options.
func Example() {
	setup := func(ctx context.Context, mgr manager.Manager) error {
		loop := corev1ctrl.NewServiceAccountReconcileLoop("accounts", mgr, reconcile.Options{
			Manages: func(obj client.Object) bool { return obj.GetLabels()["example.com/audited"] == "true" },
		})
		return loop.RunServiceAccountReconciler(ctx, &corev1ctrl.ServiceAccountReconcilerFuncs{
			OnReconcileServiceAccount: func(_ context.Context, account *corev1.ServiceAccount) (reconcile.Result, error) {
				fmt.Println("auditing", account.Name)
				return reconcile.Result{RequeueAfter: time.Hour}, nil
			},
		})
	}
	// Mistakes in the set-up are reported at once.
	fmt.Println(setup(context.Background(), nil))
	// Output: loop "accounts": the manager is nil
}

func ExampleRead() {
	handle := func(ctx context.Context, account *corev1.ServiceAccount) error {
		var secret corev1.Secret
		// The account is woken when the Secret appears, so its absence needs no retry.
		return client.IgnoreNotFound(reconcile.Read(ctx, client.ObjectKey{Name: account.Name + "-token"}, &secret))
	}
	// Only a loop can call such a handler.
	fmt.Println(handle(context.Background(), &corev1.ServiceAccount{}))
	// Output: reconcile.Read needs the context that a loop gave to its handler
}

func ExampleRetryAfter() {
	finalize := func(_ context.Context, claim *corev1.PersistentVolumeClaim) error {
		if claim.Annotations["example.com/backup"] != "done" {
			return reconcile.RetryAfter(30 * time.Second)
		}
		return nil
	}
	fmt.Println(finalize(context.Background(), &corev1.PersistentVolumeClaim{}))
	// Output: not finished: retry after 30s
}
