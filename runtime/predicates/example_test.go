package predicates_test

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/reconcilergen/reconciler-gen/runtime/predicates"
)

func Example() {
	matters := predicates.Dependent{WatchDelete: true, WatchUpdate: true}

	before := &appsv1.Deployment{}
	after := before.DeepCopy()
	after.Status.ReadyReplicas = 1
	fmt.Println("became ready:", matters.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}))

	after.Spec.Paused = true
	fmt.Println("was paused:", matters.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}))
	// Output:
	// became ready: false
	// was paused: true
}
