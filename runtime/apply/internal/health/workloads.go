package health

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// statefulSet differs from kstatus, which calls a StatefulSet with the OnDelete strategy current
// whatever its pods do, and does not wait for minReadySeconds.
func statefulSet(live *unstructured.Unstructured) (State, string) {
	state, message := conventional(live)
	if state != Healthy {
		return state, message
	}
	wanted := number(live, "spec", "replicas")
	if number(live, "spec", "minReadySeconds") > 0 {
		return atLeast("Available", number(live, "status", "availableReplicas"), wanted)
	}
	return atLeast("Ready", number(live, "status", "readyReplicas"), wanted)
}

// deployment differs from kstatus, which waits for a paused Deployment to update its pods.
func deployment(live *unstructured.Unstructured) (State, string) {
	if object.Map(live.Object, "spec")["paused"] != true || !observed(live) {
		return conventional(live)
	}
	return atLeast("Available", number(live, "status", "availableReplicas"), number(live, "spec", "replicas"))
}

// daemonSet differs from kstatus, which waits for a DaemonSet with the OnDelete strategy to update its pods.
func daemonSet(live *unstructured.Unstructured) (State, string) {
	if object.Map(live.Object, "spec", "updateStrategy")["type"] != "OnDelete" || !observed(live) {
		return conventional(live)
	}
	wanted := number(live, "status", "desiredNumberScheduled")
	return atLeast("Available", number(live, "status", "numberAvailable"), wanted)
}

// observed reports whether the workload's controller has seen its current spec.
func observed(live *unstructured.Unstructured) bool {
	generation := number(live, "status", "observedGeneration")
	return generation > 0 && generation >= live.GetGeneration()
}

func number(live *unstructured.Unstructured, within, field string) int64 {
	n, _ := object.Map(live.Object, within)[field].(int64)
	return n
}

func atLeast(what string, have, wanted int64) (State, string) {
	if have < wanted {
		return Progressing, fmt.Sprintf("%s: %d/%d", what, have, wanted)
	}
	return Healthy, ""
}
