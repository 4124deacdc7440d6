package apply_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func sizedDatabase(class, size string) *appsv1.StatefulSet {
	db := statefulSet("db")
	template := &db.Spec.VolumeClaimTemplates[0].Spec
	db.Spec.Replicas, template.StorageClassName, template.Resources.Requests["storage"] = new(int32(2)), &class, resource.MustParse(size)
	return apply.Recreate(db)
}

// runningDatabase starts an operator with a database of 1Gi claims, in a storage class that is named after its namespace.
func runningDatabase(t *testing.T, expands bool) (*operator, *reconciletest.Nodes, *crash) {
	c := &crash{}
	o := launch(t, intercepted(c.intercept))
	create(o, &storagev1.StorageClass{ObjectMeta: named(o.namespace), Provisioner: "example.com/none", AllowVolumeExpansion: &expands})
	nodes := reconciletest.PlayNodes(t, o.cluster, o.namespace)
	o.follow(sizedDatabase(o.namespace, "1Gi"))
	o.awaitReady()
	o.eventually("the claims are bound", func() bool { return o.sizes() == "1Gi/1Gi 1Gi/1Gi" })
	return o, nodes, c
}

// sizes returns the request and the capacity of each claim.
func (o *operator) sizes() string {
	var claims corev1.PersistentVolumeClaimList
	must(o.t, o.other.List(o.t.Context(), &claims, client.InNamespace(o.namespace)))
	var sizes []string
	for _, c := range claims.Items {
		sizes = append(sizes, fmt.Sprint(c.Spec.Resources.Requests.Storage(), "/", c.Status.Capacity.Storage()))
	}
	return strings.Join(sizes, " ")
}

func TestClaimsGrowAndReadyWaitsForThem(t *testing.T) {
	needsControllers(t)
	t.Parallel()
	o, nodes, _ := runningDatabase(t, true)
	before, release := o.podsAndClaims(), nodes.Hold(reconciletest.Named("data-db-1"))
	plan, err := o.applier.Plan(t.Context(), get(o, o.owner), sizedDatabase(o.namespace, "2Gi"))
	must(t, err)
	contains(t, plan.String(), "data-db-1\n    spec.resources.requests.storage: \"1Gi\" -> \"2Gi\"", "! recreate StatefulSet")

	o.follow(sizedDatabase(o.namespace, "2Gi"))
	o.eventually("it waits for the claim", func() bool {
		return strings.Contains(fmt.Sprint(o.latest().Objects), "data-db-1 has yet to grow to 2Gi")
	})
	o.Quiet(t)
	equal(t, "sizes, and the reason", []string{o.sizes(), o.latest().Condition().Reason}, []string{"2Gi/2Gi 2Gi/1Gi", apply.ReasonProgressing})

	release()
	o.awaitReady()
	o.Quiet(t)
	equal(t, "pods and claims", o.podsAndClaims(), before)
}

func TestPlanShowsTheGrowthOfAClaimThatAnotherWriterChangesMeanwhile(t *testing.T) {
	t.Parallel()
	o, _, _ := runningDatabase(t, true)
	o.Stop()
	o.setHandler(nil)
	var dryRuns atomic.Int64
	intercepted(func(r reconciletest.Request, send sender) (*http.Response, error) {
		if r.Class != reconciletest.DryRun || !strings.HasSuffix(r.Path, "/data-db-1") {
			return send()
		}
		// The first two dry runs only ask whether the claim may grow. The third is the patch itself.
		if dryRuns.Add(1) == 3 {
			claim := o.blank(&corev1.PersistentVolumeClaim{ObjectMeta: named("data-db-1")})
			label := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"backup": "daily"}}}`))
			if err := o.other.Patch(t.Context(), claim, label); err != nil {
				t.Error(err)
			}
		}
		return send()
	})(o)
	o.run()

	plan, err := o.applier.Plan(t.Context(), get(o, o.owner), sizedDatabase(o.namespace, "2Gi"))
	must(t, err)
	contains(t, plan.String(), "data-db-1\n    spec.resources.requests.storage: \"1Gi\" -> \"2Gi\"")
	equal(t, "dry runs, of which one met the change", dryRuns.Load(), 4)
}

func TestClaimThatCannotGrowIsRefusedWithNothingChanged(t *testing.T) {
	t.Parallel()
	o, _, _ := runningDatabase(t, false)
	o.setHandler(nil)
	o.refuses(sizedDatabase(o.namespace, "2Gi"), "data-db-0 cannot be expanded", "resize")
	equal(t, "sizes", o.sizes(), "1Gi/1Gi 1Gi/1Gi")
}

func TestClaimsGrowWhereverTheProcessDies(t *testing.T) {
	needsControllers(t)
	t.Parallel()
	for n, died := 1, true; died && !t.Failed(); n++ {
		t.Run(fmt.Sprint("write ", n), func(t *testing.T) {
			died = false
			o, _, c := runningDatabase(t, true)
			before, writes := o.podsAndClaims(), 0
			c.after(func(reconciletest.Request) bool { writes++; return writes == n })
			o.follow(sizedDatabase(o.namespace, "2Gi"))
			reconciletest.Eventually(t, func() error {
				if c.killed.Load() {
					o.Stop()
					c.after(nil)
					o.run()
					died = true
				}
				return cmp.Or(wantEqual(o.latest().Condition().Reason, apply.ReasonReady), wantEqual(c.killed.Load(), false))
			})
			equal(t, "sizes", o.sizes(), "2Gi/2Gi 2Gi/2Gi")
			equal(t, "pods and claims", o.podsAndClaims(), before)
			equal(t, "the template", get(o, statefulSet("db")).Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String(), "2Gi")
		})
	}
}
