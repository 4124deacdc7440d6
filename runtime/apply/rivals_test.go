package apply_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// overlap runs two builds of an operator side by side, and returns what both send. Then it stops the older.
func (o *operator) overlap(older, newer []client.Object) (writes, deletes int) {
	o.t.Helper()
	old := &operator{t: o.t, cluster: o.cluster, user: o.user, other: o.other, namespace: o.namespace, owner: o.owner, options: o.options}
	old.run()
	old.follow(older...)
	old.ClearRequests()
	o.ClearRequests()
	o.follow(newer...)
	for end := time.Now().Add(5 * time.Second); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		old.Resync(o.t) // A loop with no predicate is also woken by the other's writes to the owner.
		o.Resync(o.t)
	}
	old.Stop()
	for _, build := range []*operator{old, o} {
		writes, deletes = writes+len(build.Requests(reconciletest.Write)), deletes+len(build.requests(http.MethodDelete))
	}
	o.t.Logf("%d writes, of which %d are deletes", writes, deletes)
	return writes, deletes
}

func TestTwoBuildsThatOverlapBackOff(t *testing.T) {
	t.Parallel()
	for name, builds := range map[string][2][]client.Object{
		"other content":     {{configMap("c", "k", "1")}, {configMap("c", "k", "2")}},
		"other secrets":     {{secret("s", "k", "1")}, {secret("s", "k", "2")}},
		"other objects":     {{configMap("c"), configMap("old")}, {configMap("c"), secret("new")}},
		"immutable content": {{frozen(configMap("c", "k", "1"))}, {frozen(configMap("c", "k", "2"))}},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			// Each build repairs five times at once, then after one second and after two. A recreation takes several writes.
			if writes, _ := o.overlap(builds[0], builds[1]); writes > 100 {
				t.Errorf("%d writes:\n%v", writes, o.Requests(reconciletest.Write))
			}
			for _, obj := range slices.Concat(builds[0], builds[1]) {
				o.catchUp(obj)
			}
			o.Resync(t)
			o.awaitReady()
			o.rests(builds[1]...)
		})
	}
}

func TestTwoBuildsThatOverlapDoNotKeepDeletingAMigration(t *testing.T) {
	o := start(t)
	newer := []client.Object{migration("m:2"), configMap("c", "k", "2")}
	if writes, deletes := o.overlap([]client.Object{migration("m:1"), configMap("c", "k", "1")}, newer); deletes > 2 || writes > 100 {
		t.Errorf("%d writes and %d deletes:\n%v", writes, deletes, o.Requests(reconciletest.Write))
	}
	reconciletest.PlayNodes(t, o.cluster, o.namespace)
	o.awaitReady()
	equal(t, "the last run", get(o, migration("")).Spec.Template.Spec.Containers[0].Image, "m:2")
}
