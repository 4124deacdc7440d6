package apply_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// withStatefulSets is a control plane on which StatefulSets get real pods and claims.
var withStatefulSets = reconciletest.Shared(running("garbagecollector", "statefulset", "pvc-protection"))

// database leaves its replicas to a scaler, and loses the claims of those that are scaled away.
func database(serviceName string) *appsv1.StatefulSet {
	db := statefulSet("db")
	db.Spec.ServiceName, db.Spec.PodManagementPolicy = serviceName, appsv1.ParallelPodManagement
	db.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Retain", WhenScaled: "Delete"}
	return apply.Recreate(db)
}

// A crash kills an operator's process after one of its writes.
type crash struct {
	mu     sync.Mutex
	fatal  func(reconciletest.Request) bool
	killed atomic.Bool
}

func (c *crash) after(fatal func(reconciletest.Request) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fatal = fatal
	c.killed.Store(false)
}

func (c *crash) intercept(r reconciletest.Request, send sender) (*http.Response, error) {
	if r.Class != reconciletest.Write {
		return send()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.killed.Load() {
		if c.fatal == nil || !c.fatal(r) {
			return send()
		}
		discard(send)
		c.killed.Store(true)
	}
	return nil, errors.New("the process is dead")
}

func isDelete(r reconciletest.Request) bool { return r.Method == http.MethodDelete }

// scaledDatabase starts an operator whose database another writer has labelled and scaled to 3.
func scaledDatabase(t *testing.T) (*operator, *crash) {
	o, c := newOperator(t, withStatefulSets(t)), &crash{}
	intercepted(c.intercept)(o)
	o.run()
	must(t, o.follow(database("old")).Err)
	o.patch(database(""), `{"metadata":{"labels":{"theirs":"x"}},"spec":{"replicas":3}}`)
	o.eventually("it has its pods and claims", func() bool { return len(o.podsAndClaims()) == 6 })
	return o, c
}

// podsAndClaims returns the UIDs of those that are not being deleted.
func (o *operator) podsAndClaims() (uids []types.UID) {
	for _, kind := range []string{"Pod", "PersistentVolumeClaim"} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
		must(o.t, o.other.List(o.t.Context(), list, client.InNamespace(o.namespace)))
		for _, item := range list.Items {
			if item.DeletionTimestamp == nil {
				uids = append(uids, item.UID)
			}
		}
	}
	return uids
}

func pod(name string) *corev1.Pod { return &corev1.Pod{ObjectMeta: named(name)} }

func TestRecreationCarriesOverWhereverTheProcessDies(t *testing.T) {
	t.Parallel()
	for n, died := 1, true; died && !t.Failed(); n++ {
		t.Run(fmt.Sprint("write ", n), func(t *testing.T) {
			died = false
			o, c := scaledDatabase(t)
			before, writes := o.podsAndClaims(), 0
			c.after(func(reconciletest.Request) bool { writes++; return writes == n })
			o.follow(database("new"))
			reconciletest.Eventually(t, func() error {
				if c.killed.Load() {
					o.Stop()
					c.after(nil)
					o.run()
					died = true
				}
				db := database("")
				if err := o.other.Get(t.Context(), o.key(db), db); err != nil || db.Spec.ServiceName != "new" || !metav1.IsControlledBy(get(o, pod("db-0")), db) {
					return errors.Join(err, errors.New("the new StatefulSet does not have the pods"))
				}
				if record := get(o, o.owner).Annotations[o.namespace+".reconciler-gen.dev/set"]; strings.Contains(record, "theirs") || o.latest().Err != nil {
					return fmt.Errorf("the recreation is not finished: %s, %w", record, o.latest().Err)
				}
				return nil
			})
			c.after(nil)
			o.restart()
			must(t, o.follow(edited(database("new"), func(db *appsv1.StatefulSet) { db.Labels = map[string]string{"ours": "x"} })).Err)
			db := get(o, database(""))
			equal(t, "replicas and their label", []any{*db.Spec.Replicas, db.Labels["theirs"]}, []any{int32(3), "x"})
			equal(t, "pods and claims", o.podsAndClaims(), before)
		})
	}
}

// interruptRecreation stops the operator when the old database has gone and its successor does not exist yet.
func (o *operator) interruptRecreation(c *crash) {
	o.t.Helper()
	c.after(isDelete)
	o.follow(database("new"))
	o.Stop()
	o.awaitGone(database(""))
	c.after(nil)
}

func TestPlanOfAnInterruptedRecreationSaysWhetherPodsRestart(t *testing.T) {
	t.Parallel()
	o, c := scaledDatabase(t)
	o.interruptRecreation(c)
	o.setHandler(nil)
	o.run()

	restarts := func(db *appsv1.StatefulSet) bool {
		plan, err := o.applier.Plan(t.Context(), get(o, o.owner), db)
		must(t, err)
		did(t, apply.Result(plan), "Recreated StatefulSet db")
		return plan.Objects[0].RestartsPods
	}
	newImage := edited(database("new"), func(db *appsv1.StatefulSet) { db.Spec.Template.Spec.Containers[0].Image = "db:next" })
	equal(t, "pods restart with the same template", restarts(database("new")), false)
	equal(t, "pods restart with a new image", restarts(newImage), true)
}

func TestRecreationThatIsAbandonedStrandsNoPod(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		abandon  func(*operator)
		podsStay bool
	}{
		"the owner is deleted":  {func(o *operator) { o.delete(o.owner) }, false},
		"it leaves the set":     {func(o *operator) { o.setHandler(o.applying(configMap("c"))) }, false},
		"the owner is orphaned": {(*operator).deleteOwnerOrphaning, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o, c := scaledDatabase(t)
			bystander := create(o, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db-debug", Labels: map[string]string{"app": "db"}}, Spec: podTemplate("db", "db:1").Spec})
			o.interruptRecreation(c)
			test.abandon(o)
			o.run()

			if test.podsStay {
				o.awaitGone(o.owner)
				o.survive(pod("db-0"), pod("db-2"))
			} else {
				o.awaitGone(pod("db-0"), pod("db-1"), pod("db-2"))
			}
			o.Quiet(t)
			o.survive(bystander, claim("data-db-0"), claim("data-db-2"))
		})
	}
}

func TestRecreatedSecretCarriesOverWithNothingOfItOnTheOwner(t *testing.T) {
	c := &crash{}
	o := start(t, intercepted(c.intercept))
	o.apply(frozen(secret("s", "k", "1")))
	o.patch(secret("s"), `{"metadata":{"annotations":{"theirs":"hunter2"}}}`)
	c.after(isDelete)
	_, err := o.unplanned(frozen(secret("s", "k", "2")))
	mentions(t, err, "dead")
	equal(t, "the annotation is on the owner", strings.Contains(fmt.Sprint(get(o, o.owner)), "hunter2"), false)

	c.after(nil)
	o.restart()
	did(t, o.apply(frozen(secret("s", "k", "2"))), "Recreated Secret s")
	equal(t, "their annotation", get(o, secret("s")).Annotations["theirs"], "hunter2")
	var secrets corev1.SecretList
	must(t, o.other.List(t.Context(), &secrets, client.InNamespace(o.namespace)))
	equal(t, "Secrets", len(secrets.Items), 1)
	o.rests(frozen(secret("s", "k", "2")))
}

func TestStatefulSetIsNotRecreatedAwayFromItsPodsOrData(t *testing.T) {
	o := start(t)
	db := func(edit func(*appsv1.StatefulSetSpec)) client.Object {
		db := statefulSet("db")
		db.Spec.Template.Labels["tier"] = "data"
		edit(&db.Spec)
		return apply.Recreate(db)
	}
	o.apply(db(func(*appsv1.StatefulSetSpec) {}))

	o.refuses(db(func(s *appsv1.StatefulSetSpec) {
		s.Selector.MatchLabels["app"], s.Template.Labels["app"] = "new", "new"
	}), "selector", "pods")
	o.refuses(db(func(s *appsv1.StatefulSetSpec) { s.VolumeClaimTemplates[0].Name = "other" }), `"data"`, "claim")
	o.refuses(db(func(s *appsv1.StatefulSetSpec) { s.VolumeClaimTemplates = nil }), `"data"`, "claim")
	o.refuses(db(func(s *appsv1.StatefulSetSpec) {
		s.VolumeClaimTemplates[0].Spec.Resources.Requests["storage"] = resource.MustParse("1Mi")
	}), `"data"`, "shrink")

	result, err := o.unplanned(db(func(s *appsv1.StatefulSetSpec) { s.Selector.MatchLabels["tier"] = "data" }))
	must(t, err)
	did(t, result, "Recreated StatefulSet db")
}

func TestBindingThatGrantsOurRightsIsNotRecreated(t *testing.T) {
	o := start(t, restricted(allow(rbacv1.GroupName, "*", "*")))
	binding := func(name, role, user string) client.Object {
		return apply.Recreate(&rbacv1.RoleBinding{
			ObjectMeta: named(name), RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
			Subjects: []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: "User", Name: user}},
		})
	}
	o.apply(binding("ours", "view", o.namespace), binding("theirs", "view", "someone"))
	o.refuses(binding("ours", "edit", o.namespace), "operator's own rights", "another name")
	did(t, o.apply(binding("ours", "view", o.namespace), binding("theirs", "edit", "someone")), "Recreated RoleBinding theirs")
}

func TestRecordThatIsEditedDeletesNoPodInAnotherNamespace(t *testing.T) {
	o := start(t)
	theirs := in(o.cluster.Namespace(t), pod("db-0"))
	theirs.Labels, theirs.Spec = map[string]string{appsv1.StatefulSetPodNameLabel: "db-0"}, podTemplate("db", "db:1").Spec
	create(o, theirs)
	update(o, o.owner, func(w *Widget) {
		w.Annotations = map[string]string{o.namespace + ".reconciler-gen.dev/set": fmt.Sprintf(
			`{"format":1,"kinds":[],"uid":%q,"recreating":{"apps/StatefulSet/%s/db":{"pods":{}}}}`, w.UID, theirs.Namespace)}
	})
	o.apply(configMap("c"))
	o.awaitEvent("Warning PodsLeft")
	o.survive(theirs)
}
