package apply_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// restoreFromBackup does what a backup tool does: it creates objects again with new
// UIDs, no owner references and itself as their only field manager.
func (o *operator) restoreFromBackup(objects ...client.Object) {
	o.t.Helper()
	var backup []client.Object
	for _, obj := range append([]client.Object{o.owner}, objects...) {
		backup = append(backup, get(o, obj))
	}
	for _, obj := range backup {
		must(o.t, client.IgnoreNotFound(o.other.Delete(o.t.Context(), o.blank(obj), client.PropagationPolicy("Background"))))
	}
	o.awaitGone(backup...)
	for _, obj := range backup {
		obj.SetUID("")
		obj.SetResourceVersion("")
		obj.SetOwnerReferences(nil)
		obj.SetManagedFields(nil)
		if job, ok := obj.(*batchv1.Job); ok { // These name its old UID.
			job.Spec.Selector, job.Spec.Template.Labels = nil, map[string]string{"app": job.Name}
		}
		must(o.t, o.other.Create(o.t.Context(), obj, client.FieldOwner("backup")))
	}
}

func (o *operator) orphanAndRecreateOwner(...client.Object) {
	o.t.Helper()
	o.deleteOwnerOrphaning()
	o.awaitGone(o.owner)
	create(o, widget("owner"))
}

func TestSetOfAnOwnerThatIsMadeAgainConverges(t *testing.T) {
	t.Parallel()
	for name, makeAgain := range map[string]func(*operator, ...client.Object){
		"restored from a backup": (*operator).restoreFromBackup, "orphaned": (*operator).orphanAndRecreateOwner,
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			reconciletest.PlayNodes(t, o.cluster, o.namespace)
			set := func(password string) []client.Object {
				return []client.Object{
					migration("m:1"), configMap("c", "stays", "1", "goes", "1"), apply.CreateOnly(secret("password", "k", password)),
					deployment("web", account("web"), func(d *appsv1.Deployment) {
						d.Spec.Template.Spec.Containers = append(d.Spec.Template.Spec.Containers, corev1.Container{Name: "sidecar", Image: "s:1"})
						app(d).ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}}
					}),
				}
			}
			o.follow(set("first")...)
			o.awaitReady()
			o.Stop()
			makeAgain(o, set("")...)
			o.setHandler(o.applying(set("second")...))
			o.run()
			o.awaitReady()
			for _, obj := range set("") {
				equal(t, "the owner of "+obj.GetName(), metav1.IsControlledBy(get(o, obj), get(o, o.owner)), true)
			}

			o.follow(migration("m:2"), configMap("c", "stays", "1"), set("third")[2], deployment("web"))
			o.awaitReady()
			equal(t, "data", get(o, configMap("c")).Data, map[string]string{"stays": "1"})
			equal(t, "password", string(get(o, secret("password")).Data["k"]), "first")
			equal(t, "pods", get(o, deployment("web")).Spec.Template.Spec, create(o, deployment("fresh")).Spec.Template.Spec)
			o.Quiet(t)
		})
	}
}

func TestSetIsAppliedAgainAfterEtcdIsRestored(t *testing.T) {
	t.Parallel()
	o := newOperator(t, reconciletest.Start(t, controlPlaneOptions))
	// The manager's cache of owners lists again only if its watch has expired, as it has
	// after etcdutl's --mark-compacted. The applier's watches get no such help.
	var restored atomic.Bool
	intercepted(func(r reconciletest.Request, send sender) (*http.Response, error) {
		response, err := send()
		if err != nil || !strings.HasSuffix(r.Path, "/widgets") {
			return response, err
		}
		if response.StatusCode == http.StatusOK && r.Class == reconciletest.Watch && restored.Swap(false) {
			must(t, response.Body.Close())
			return answering(http.StatusGone, metav1.StatusReasonExpired)(nil)
		}
		// A server that does not stream lists is asked for a resourceVersion that it has lost.
		// With this header, client-go would ask ten more times before it takes the latest.
		if response.StatusCode == http.StatusGatewayTimeout {
			response.Header.Del("Retry-After")
		}
		return response, nil
	})(o)
	o.run()
	o.apply(configMap("changed", "k", "old"), configMap("pruned"))
	restoreEtcd := o.cluster.BackUpEtcd(t)
	for i := range 100 { // A restart of the server takes some resourceVersions too.
		o.patch(o.owner, fmt.Sprintf(`{"metadata":{"labels":{"n":"%d"}}}`, i))
	}
	o.follow(configMap("changed", "k", "new"), secret("added"))
	converged := func() error {
		if get(o, configMap("changed")).Data["k"] != "new" || !exists(o, secret("added")) || exists(o, configMap("pruned")) {
			return fmt.Errorf("the set is as it was; the last pass:\n%s", apply.Plan(o.latest()))
		}
		return nil
	}
	o.Converges(t, converged)

	restored.Store(true)
	restoreEtcd()
	o.Converges(t, converged)
	contains(t, fmt.Sprint(get(o, o.owner).Annotations), "Secret")
}
