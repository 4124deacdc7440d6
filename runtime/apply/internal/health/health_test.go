package health_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
)

func TestOf(t *testing.T) {
	const (
		job      = "apiVersion: batch/v1, kind: Job, "
		pod      = "apiVersion: v1, kind: Pod, metadata: {creationTimestamp: '2020-01-01T00:00:00Z'}, "
		onDelete = "apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 2, updateStrategy: {type: OnDelete}}, "
		warming  = "apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 1, minReadySeconds: 9}, status: {replicas: 1, readyReplicas: 1, currentReplicas: 1, "
		paused   = "apiVersion: apps/v1, kind: Deployment, metadata: {generation: 2}, spec: {replicas: 2, paused: true}, "
		agent    = "apiVersion: apps/v1, kind: DaemonSet, metadata: {generation: 2}, spec: {updateStrategy: {type: OnDelete}}, "
		api      = "apiVersion: apiregistration.k8s.io/v1, kind: APIService, "
		widget   = "apiVersion: example.com/v1, kind: Widget, "
	)
	for live, want := range map[string]string{
		job + `status: {active: 1}`:                                                  "Progressing it has not finished",
		job + `status: {conditions: [{type: Complete, status: "True"}]}`:             "Healthy ",
		job + `status: {conditions: [{type: Failed, status: "True", reason: Late}]}`: "Failed Late",
		pod + `status: {phase: Succeeded}`:                                           "Healthy ",
		pod + `status: {phase: Failed}`:                                              "Failed it gives no reason",
		pod + `spec: {restartPolicy: Never}, status: {phase: Running}`:               "Progressing it has not finished",
		pod + `spec: {restartPolicy: Always}, status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`: "Progressing it is not scheduled: Unschedulable",
		onDelete + `status: {readyReplicas: 1}`: "Progressing Ready: 1/2",
		onDelete + `status: {readyReplicas: 2}`: "Healthy ",
		api + `status: {conditions: [{type: Available, status: "False", reason: Down, message: no answer}]}`: "Progressing it is not available: Down: no answer",
		api + `status: {conditions: [{type: Available, status: "True"}]}`:                                    "Healthy ",
		warming + `availableReplicas: 0}`:                                                                    "Progressing Available: 0/1",
		warming + `availableReplicas: 1}`:                                                                    "Healthy ",
		paused + `status: {observedGeneration: 2, availableReplicas: 2}`:                                     "Healthy ",
		paused + `status: {observedGeneration: 2, availableReplicas: 1}`:                                     "Progressing Available: 1/2",
		paused + `status: {observedGeneration: 1, availableReplicas: 2}`:                                     "Progressing Deployment generation is 2, but latest observed generation is 1",
		agent + `status: {observedGeneration: 2, desiredNumberScheduled: 3, numberAvailable: 3}`:             "Healthy ",
		agent + `status: {observedGeneration: 2, desiredNumberScheduled: 3, numberAvailable: 2}`:             "Progressing Available: 2/3",
		widget + `status: {}`: "Healthy ",
		widget + `metadata: {generation: 2}, status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`: "Progressing its Ready condition is of an earlier generation",
		widget + `metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}`:                                                   "Terminating it is being deleted",
	} {
		report := health.Rules{}.Of(objecttest.Parse(t, "{"+live+"}"))
		objecttest.Equal(t, live, fmt.Sprint(report.State, " ", report.Message), want)
	}
}

func TestResultLooksPastADeletion(t *testing.T) {
	live := objecttest.Parse(t, `{apiVersion: batch/v1, kind: Job, metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}, status: {conditions: [{type: Complete, status: "True"}]}}`)
	objecttest.Equal(t, "result", health.Rules{}.Result(live), health.Report{State: health.Healthy})
}

func TestUsersFuncHarmsNothing(t *testing.T) {
	live := objecttest.Parse(t, `{apiVersion: v1, kind: ConfigMap}`)
	rules := health.Rules{object.ConfigMap: func(live *unstructured.Unstructured) (health.State, string) {
		live.SetName("changed")
		panic("oops")
	}}
	objecttest.Equal(t, "health", rules.Of(live), health.Report{State: health.Progressing, Message: "its health function panicked: oops"})
	objecttest.Equal(t, "name", live.GetName(), "")
}
