package operator_test

import (
	"context"
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/appsv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// twoControllers have one place. One gives each Widget a Deployment, and the other each Deployment a DaemonSet.
func twoControllers(appImage, agentImage string) []operator.Controller {
	var agents appsv1ctrl.DeploymentRendererFunc = func(
		context.Context, *appsv1.Deployment, appsv1ctrl.DeploymentReader,
	) (appsv1ctrl.DeploymentObjects, error) {
		pod := podTemplate("agent", agentImage)
		spec := appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod}
		return appsv1ctrl.DeploymentObjects{DaemonSets: []*appsv1.DaemonSet{{ObjectMeta: named("agent"), Spec: spec}}}, nil
	}
	options := operator.Options{Apply: apply.Options{MaxRollouts: 1}}
	return []operator.Controller{
		testv1ctrl.NewWidgetController(withImage(appImage), options), appsv1ctrl.NewDeploymentController(agents, options),
	}
}

func TestControllersOfOneProgramShareTheirPlaces(t *testing.T) {
	f := newFleet(newSpace(t), "w")
	connect := []string{"--kubeconfig", f.Kubeconfig, "--namespace", f.namespace}
	deploy := func(appImage, agentImage string) *replica {
		return startReplica(t, programOf(twoControllers(appImage, agentImage)...), append(connect, "--leader-elect=false")...)
	}
	planOf := func(appImage, agentImage string) output {
		return execute(t, "", append([]string{"plan"}, connect...), twoControllers(appImage, agentImage)...)
	}
	agentIs := func(what string, holds func(*appsv1.DaemonSet) bool) func() error {
		return func() error {
			var agent appsv1.DaemonSet
			if err := f.get("agent", &agent); err != nil || !holds(&agent) {
				return errors.Join(err, errors.New("the DaemonSet is not "+what))
			}
			return nil
		}
	}

	running := deploy("app:1", "agent:1")
	reconciletest.Eventually(t, allOf(f.isReady("w"), agentIs("ready", func(agent *appsv1.DaemonSet) bool {
		return agent.Status.NumberAvailable > 0
	})))
	running.stop()
	planOf("app:2", "agent:2").expect(t, 1, "Pods would restart in 2 workloads. 1 owner would be queued.")

	release := f.nodes.Hold(func(obj client.Object) bool { return obj.GetName() == "agent" })
	running = deploy("app:1", "agent:2")
	reconciletest.Eventually(t, agentIs("rolling out", func(agent *appsv1.DaemonSet) bool {
		return agent.Labels[rolloutLabel] != "" && agent.Spec.Template.Spec.Containers[0].Image == "agent:2"
	}))
	running.stop()
	planOf("app:2", "agent:2").expect(t, 1, "1 owner would be queued.")

	deploy("app:2", "agent:2")
	reconciletest.Eventually(t, f.says("w", apply.ReasonRolloutQueued, ""))
	f.must(f.running("app:1", "w")())
	release()
	reconciletest.Eventually(t, allOf(f.running("app:2", "w"), f.isReady("w")))
}
