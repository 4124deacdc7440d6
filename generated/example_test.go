package generated_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilergen/reconciler-gen/generated/corev1ctrl"
)

// A Funcs adapter makes a reconciler of only the funcs that you need.
func Example() {
	var finalizer corev1ctrl.SecretFinalizer = corev1ctrl.SecretFinalizerFuncs{
		Name: "example.com/revoke",
		OnFinalizeSecret: func(_ context.Context, secret *corev1.Secret) error {
			return fmt.Errorf("cannot revoke a Secret of type %s", secret.Type)
		},
	}
	ctx, secret := context.Background(), &corev1.Secret{Type: corev1.SecretTypeTLS}
	_, err := finalizer.ReconcileSecret(ctx, secret)
	fmt.Println(err)
	fmt.Println(finalizer.FinalizeSecret(ctx, secret))
	// Output:
	// <nil>
	// cannot revoke a Secret of type kubernetes.io/tls
}
