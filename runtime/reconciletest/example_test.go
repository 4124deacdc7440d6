package reconciletest_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// The error of a check is what a test prints if it gives up waiting.
func ExampleGone() {
	held := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "token", Finalizers: []string{"example.com/revoke"}}}
	fmt.Println(reconciletest.Gone(context.Background(), fake.NewClientBuilder().WithObjects(held).Build(), held))
	// Output: *v1.Secret shop/token still exists, with finalizers ["example.com/revoke"]
}
