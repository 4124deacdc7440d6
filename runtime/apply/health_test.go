package apply_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestJobThatTheClusterCleansUpRunsOnceForEachContent(t *testing.T) {
	needsControllers(t)
	o := start(t)
	cleanedUp := func(image string) *batchv1.Job {
		return edited(job("report", image), func(j *batchv1.Job) { j.Spec.TTLSecondsAfterFinished = new(int32(0)) })
	}
	for _, image := range []string{"r:1", "r:2"} {
		did(t, o.apply(cleanedUp(image)), "Created Job report")
		o.Stop()
		must(t, reconciletest.CompleteJob(t.Context(), o.other, o.key(cleanedUp(image))))
		o.run()
		o.apply(cleanedUp(image))
		o.awaitGone(cleanedUp(image))
		o.catchUp(cleanedUp(image))

		did(t, o.apply(cleanedUp(image)))
		o.restart()
		result := o.apply(cleanedUp(image))
		did(t, result)
		equal(t, "condition", result.Condition().Reason, apply.ReasonReady)
	}
	o.rests(cleanedUp("r:2"))
}

func (o *operator) healthOf(obj client.Object) string {
	o.t.Helper()
	result, err := o.unplanned(obj)
	must(o.t, err)
	return fmt.Sprint(result.Objects[0].Health, ": ", result.Objects[0].Message)
}

func TestStatefulSetThatUpdatesOnDeleteNeedsReadyPods(t *testing.T) {
	o := start(t)
	db := edited(statefulSet("db"), func(s *appsv1.StatefulSet) { s.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType })
	o.apply(db)
	o.setStatus(db, `{"status":{"observedGeneration":1,"replicas":1}}`)
	equal(t, "health", o.healthOf(db), "Progressing: Ready: 0/1")
	o.wakes(func() { o.setStatus(db, `{"status":{"readyReplicas":1}}`) })
	equal(t, "health", o.healthOf(db), "Healthy: ")
}

func TestAPIServiceThatIsNotAvailableIsNotHealthy(t *testing.T) {
	o := startBare(t)
	// Its Service does not exist, so the server calls nothing.
	api := decode(t, fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.%s},
		spec: {group: %[1]s, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: %s, name: absent}}}`, o.group(), o.namespace))[0]
	o.eventually("the cause is named", func() bool {
		health := o.healthOf(api)
		contains(t, health, "Progressing")
		return strings.Contains(health, "ServiceNotFound")
	})
	o.delete(api)
}

func TestPodThatCannotBeScheduledSaysWhy(t *testing.T) {
	o := start(t)
	p := &corev1.Pod{ObjectMeta: named("p"), Spec: podTemplate("p", "p:1").Spec}
	o.apply(p)
	o.setStatus(p, `{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable","message":"no node has room"}]}}`)
	equal(t, "health", o.healthOf(p), "Progressing: it is not scheduled: Unschedulable: no node has room")
}
