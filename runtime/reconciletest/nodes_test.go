package reconciletest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const workloads = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {replicas: 2, selector: {matchLabels: {app: NAME}}, template: TEMPLATE}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: NAME}, spec: {replicas: 2, selector: {matchLabels: {app: NAME}}, template: TEMPLATE}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: NAME}, spec: {selector: {matchLabels: {app: NAME}}, template: TEMPLATE}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: NAME}, spec: {selector: {matchLabels: {app: NAME}}, template: TEMPLATE}}
---
{apiVersion: v1, kind: ReplicationController, metadata: {name: NAME}, spec: {template: TEMPLATE}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: NAME}, spec: {completionMode: Indexed, completions: 2, template: {spec: {restartPolicy: Never, CONTAINERS}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: NAME}, spec: {CONTAINERS}}
---
{apiVersion: v1, kind: Pod, metadata: {name: NAME-once}, spec: {restartPolicy: Never, CONTAINERS}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: NAME}, spec: {storageClassName: growing, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growing}, provisioner: example.com/none, allowVolumeExpansion: true}
`

// The checks are kubectl's own, so they do not share our idea of a ready workload.
func TestNodesMakeEveryWorkloadReadyUnlessHeldOrFailed(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace, other := c.Namespace(t), c.Namespace(t)
	nodes := reconciletest.PlayNodes(t, c, namespace)
	release := nodes.Hold(reconciletest.Named("held"))
	mend := nodes.Fail(reconciletest.Named("bad", "bad-once"))
	create := func(namespace, name string) {
		cmd := c.KubectlCommand(t.Context(), "apply", "-n", namespace, "-f", "-")
		manifest := strings.ReplaceAll(workloads, "TEMPLATE", "{metadata: {labels: {app: NAME}}, spec: {CONTAINERS}}")
		cmd.Stdin = strings.NewReader(strings.NewReplacer("NAME", name, "CONTAINERS", "containers: [{name: main, image: main}]", "\n{", "\n# flow style\n{").Replace(manifest))
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	kubectl := func(command string) string {
		t.Helper()
		return c.Kubectl(t, append(strings.Fields(command), "-n", namespace)...)
	}
	create(other, "good")
	for _, name := range []string{"held", "bad", "good"} {
		create(namespace, name)
	}

	kubectl("rollout status --timeout=1m deployment/good statefulset/good daemonset/good")
	kubectl("wait --for=jsonpath={.status.readyReplicas}=1 replicaset/good replicationcontroller/good")
	kubectl("wait --for=condition=Ready pod/good pod/good-1")
	kubectl("wait --for=condition=Complete job/good")
	kubectl("wait --for=jsonpath={.status.phase}=Succeeded pod/good-once")
	kubectl("wait --for=jsonpath={.status.phase}=Bound pvc/good")
	kubectl(`patch pvc/good -p {"spec":{"resources":{"requests":{"storage":"2Gi"}}}}`)
	kubectl("wait --for=jsonpath={.status.capacity.storage}=2Gi pvc/good")

	kubectl("wait --for=condition=Failed job/bad")
	kubectl("wait --for=condition=Progressing=False deployment/bad")
	kubectl("wait --for=jsonpath={.status.phase}=Failed pod/bad-once")
	if got := kubectl("get deployment/held job/held pvc/held pvc/bad -o jsonpath={.items[*].status}"); got != `{} {} {"phase":"Pending"} {"phase":"Pending"}` {
		t.Errorf("objects that are held, and a claim that fails, have the status %s", got)
	}
	if got := c.Kubectl(t, "get", "-n", other, "deployment/good", "-o", "jsonpath={.status}"); got != "{}" {
		t.Errorf("a Deployment in another namespace has the status %s", got)
	}

	release()
	mend()
	kubectl("wait --for=condition=Available deployment/held deployment/bad")
	kubectl("wait --for=condition=Ready pod/held pod/bad")
	kubectl("wait --for=condition=Failed job/bad")
}

const database = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: "db:1", volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func TestNodesRemoveATerminatingPodEvenIfItsStatusIsHeld(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	reconciletest.PlayNodes(t, c, namespace).Hold(reconciletest.Named("bound"))
	// The server leaves a pod that has a node to that node's kubelet.
	c.Kubectl(t, "run", "bound", "-n", namespace, "--image=main", `--overrides={"spec": {"nodeName": "a"}}`)
	c.Kubectl(t, "delete", "pod/bound", "-n", namespace, "--timeout=1m")
}

// Kubernetes' own controller must pass the same test as the played one.
func TestStatefulSetGetsPodsAndClaimsAndKeepsThemWhenMadeAgain(t *testing.T) {
	t.Parallel()
	for name, controllers := range map[string][]string{"played": {"garbagecollector"}, "real": {"garbagecollector", "statefulset"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := reconciletest.Start(t, reconciletest.Options{Controllers: controllers})
			reconciletest.PlayNodes(t, c)
			manifest := filepath.Join(t.TempDir(), "db.yaml")
			must(t, os.WriteFile(manifest, []byte(database), 0o600))
			kubectl := func(command string) string { return c.Kubectl(t, strings.Fields(command)...) }
			await := func(resource, field, want string) {
				t.Helper()
				reconciletest.Eventually(t, func() error {
					if got := kubectl("get " + resource + " -l app=db -o jsonpath={.items[*]" + field + "}"); got != want {
						return fmt.Errorf("%s of %s is %q, want %q", field, resource, got, want)
					}
					return nil
				})
			}
			const rolledOut, uids = "rollout status --timeout=1m statefulset/db", "get pods -o jsonpath={.items[*].metadata.uid}"

			kubectl("apply -f " + manifest)
			kubectl(rolledOut)
			await("pods", ".spec.volumes[0].persistentVolumeClaim.claimName", "data-db-0 data-db-1")
			await("pvc", ".status.capacity.storage", "1Gi 1Gi")

			before := kubectl(uids)
			kubectl("delete statefulset/db --cascade=orphan")
			kubectl("apply -f " + manifest)
			kubectl(rolledOut)
			await("pods", ".metadata.ownerReferences[0].name", "db db")
			await("pods", ".metadata.uid", before)

			kubectl("set image statefulset/db db=db:2")
			kubectl(rolledOut)
			await("pods", ".spec.containers[0].image", "db:2 db:2")
			kubectl("scale statefulset/db --replicas=1")
			await("pods", ".metadata.name", "db-0")
			await("pvc", ".metadata.name", "data-db-0 data-db-1")
		})
	}
}
