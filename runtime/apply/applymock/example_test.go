package applymock_test

import (
	"context"
	"fmt"
	"log"

	"go.uber.org/mock/gomock"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/applymock"
)

// reporter stands in for a test's t.
type reporter struct{}

func (reporter) Errorf(format string, args ...any) { log.Panicf(format, args...) }
func (reporter) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

func Example() {
	owner, settings := &corev1.Namespace{}, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}
	applier := applymock.NewMockApplier(gomock.NewController(reporter{}))
	applier.EXPECT().Apply(gomock.Any(), owner, settings).Return(apply.Result{}, nil)

	result, err := applier.Apply(context.Background(), owner, settings)
	fmt.Println(result.Condition().Reason, err)
	// Output: Ready <nil>
}
