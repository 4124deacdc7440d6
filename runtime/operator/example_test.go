package operator_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
)

// renderWidget is all that an operator needs, with this in its main function:
//
//	operator.Main(testv1ctrl.NewWidgetController(testv1ctrl.WidgetRendererFunc(renderWidget), operator.Options{}))
func renderWidget(ctx context.Context, w *testv1.Widget, read testv1ctrl.WidgetReader) (testv1ctrl.WidgetObjects, error) {
	login, err := read.GetSecret(ctx, client.ObjectKey{Name: w.Spec.Secret})
	if err != nil {
		return testv1ctrl.WidgetObjects{}, err
	}
	return testv1ctrl.WidgetObjects{ConfigMaps: []*corev1.ConfigMap{{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Data:       map[string]string{"team": login.Labels["team"]},
	}}}, nil
}

// A renderer is tested without a cluster, through the generated in-memory reader.
func Example() {
	w := &testv1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart"}, Spec: testv1.WidgetSpec{Secret: "login"}}
	_, err := renderWidget(context.Background(), w, testv1ctrl.NewInMemoryWidgetReader(w))
	fmt.Println(err)

	login := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "login", Labels: map[string]string{"team": "sales"}}}
	objects, err := renderWidget(context.Background(), w, testv1ctrl.NewInMemoryWidgetReader(w, login))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(objects.ConfigMaps[0].Data)
	// Output:
	// Secret shop/login does not exist
	// map[team:sales]
}
