// Package health says whether an object is ready.
package health

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A State is how far an object is from ready.
type State string

// The states. The zero State belongs to an object that is not in the cluster.
const (
	Healthy     State = "Healthy"
	Progressing State = "Progressing"
	Failed      State = "Failed"
	Terminating State = "Terminating"
)

// A Report is a state and, unless that is Healthy, its reason.
type Report struct {
	State   State
	Message string
}

// A Func judges the live objects of one kind.
type Func func(live *unstructured.Unstructured) (state State, message string)

// Rules judges objects, with the user's Func where a kind has one.
type Rules map[schema.GroupKind]Func

var builtIn = Rules{
	object.Job: job, object.Pod: pod, object.StatefulSet: statefulSet,
	{Group: "apps", Kind: "Deployment"}:                   deployment,
	{Group: "apps", Kind: "DaemonSet"}:                    daemonSet,
	{Group: "apiregistration.k8s.io", Kind: "APIService"}: apiService,
}

// Of returns the health of live.
func (r Rules) Of(live *unstructured.Unstructured) Report { return r.Result(live).OrTerminating(live) }

// OrTerminating returns r, or Terminating if live is being deleted.
func (r Report) OrTerminating(live *unstructured.Unstructured) Report {
	if object.Terminating(live) {
		return Report{State: Terminating, Message: "it is being deleted"}
	}
	return r
}

// Result is like [Rules.Of], but looks past a deletion: a Job that finished did
// so even if it is now going.
func (r Rules) Result(live *unstructured.Unstructured) Report {
	kind := live.GroupVersionKind().GroupKind()
	judge := conventional
	if custom := r[kind]; custom != nil {
		judge = isolated(custom)
	} else if own := builtIn[kind]; own != nil {
		judge = own
	}
	state, message := judge(live)
	if state == Healthy {
		message = ""
	}
	return Report{State: state, Message: message}
}

// isolated keeps a user's Func from harming the cache, or the watch that calls it.
func isolated(judge Func) Func {
	return func(live *unstructured.Unstructured) (state State, message string) {
		defer func() {
			if cause := recover(); cause != nil {
				state, message = Progressing, fmt.Sprintf("its health function panicked: %v", cause)
			}
		}()
		return judge(live.DeepCopy())
	}
}

func conventional(live *unstructured.Unstructured) (State, string) {
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return Progressing, fmt.Sprintf("its status cannot be read: %v", err)
	case result.Status == status.FailedStatus:
		return Failed, result.Message
	case result.Status != status.CurrentStatus:
		return Progressing, result.Message
	}
	// kstatus looks only for status.observedGeneration, which many kinds keep in the condition.
	if observed, ok := condition(live, "Ready")["observedGeneration"].(int64); ok && observed < live.GetGeneration() {
		return Progressing, "its Ready condition is of an earlier generation"
	}
	return Healthy, ""
}

// job differs from kstatus, which calls a Job current as soon as it runs.
func job(live *unstructured.Unstructured) (State, string) {
	if failed := condition(live, "Failed"); failed["status"] == "True" {
		return Failed, explain(failed)
	}
	if condition(live, "Complete")["status"] == "True" {
		return Healthy, ""
	}
	return Progressing, "it has not finished"
}

// pod differs from kstatus, which calls a Pod current when it has failed, and
// while one that is meant to finish still runs. kstatus also judges a pod that cannot be
// scheduled by the clock, and no event would say when that verdict changes.
func pod(live *unstructured.Unstructured) (State, string) {
	status := object.Map(live.Object, "status")
	switch {
	case status["phase"] == "Succeeded":
		return Healthy, ""
	case status["phase"] == "Failed":
		return Failed, explain(status)
	case condition(live, "PodScheduled")["status"] == "False":
		return Progressing, "it is not scheduled: " + explain(condition(live, "PodScheduled"))
	case object.Map(live.Object, "spec")["restartPolicy"] != "Always":
		return Progressing, "it has not finished"
	}
	return conventional(live)
}

// apiService reads the condition Available, which kstatus does not know.
func apiService(live *unstructured.Unstructured) (State, string) {
	if available := condition(live, "Available"); available["status"] != "True" {
		return Progressing, "it is not available: " + explain(available)
	}
	return Healthy, ""
}

func condition(live *unstructured.Unstructured, kind string) map[string]any {
	for _, condition := range object.Items(object.Map(live.Object, "status")["conditions"]) {
		if condition["type"] == kind {
			return condition
		}
	}
	return nil
}

func explain(failure map[string]any) string {
	var parts []string
	for _, field := range []string{"reason", "message"} {
		if text, _ := failure[field].(string); text != "" {
			parts = append(parts, text)
		}
	}
	if parts == nil {
		return "it gives no reason"
	}
	return strings.Join(parts, ": ")
}
