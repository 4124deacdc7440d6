package operator_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	stateful "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/stateful/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const statefulRole = "internal/fixture/stateful/config/role.yaml"

// statefulController is the controller of renderStateful, whose StatefulSet goes through edit.
func statefulController(options operator.Options, edit func(*widget, *appsv1.StatefulSet)) operator.Controller {
	var render stateful.WidgetRendererFunc = func(ctx context.Context, w *widget, read stateful.WidgetReader) (stateful.WidgetObjects, error) {
		all, err := renderStateful(ctx, w, read)
		edit(w, all.StatefulSets[0])
		return all, err
	}
	return stateful.NewWidgetController(render, options)
}

func withReplicas(n int32) func(*widget, *appsv1.StatefulSet) {
	return func(_ *widget, db *appsv1.StatefulSet) { db.Spec.Replicas = &n }
}

func (s space) runStateful(replicas int32) *reconciletest.Manager {
	return s.Run(s.t, statefulController(s.options(), withReplicas(replicas)).Setup, reconciletest.InNamespaces(s.namespace))
}

// sizedWidget creates the Widget "w", and the storage class of its claims.
func (s space) sizedWidget(size string, expands bool) *widget {
	w := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: size}}
	s.create(&storagev1.StorageClass{ObjectMeta: named(s.namespace), Provisioner: "example.com/none", AllowVolumeExpansion: &expands}, w)
	return w
}

func (s space) askFor(w *widget, size string) { s.patch(w, `{"spec": {"text": "`+size+`"}}`) }

// boundClaim creates a claim of 1Gi, as an earlier StatefulSet or a restore would have left it.
func (s space) boundClaim(name string, labels map[string]string) {
	size := corev1.ResourceList{"storage": resource.MustParse("1Gi")}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: &s.namespace,
		Resources: corev1.VolumeResourceRequirements{Requests: size},
	}}
	claim.Labels = labels
	s.create(claim)
	patch := client.MergeFrom(claim.DeepCopy()) // Played nodes may be binding it too.
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: size}
	s.must(s.Client.Status().Patch(s.t.Context(), claim, patch))
}

// hasSizes is a check of the template's size, and of the request and the capacity of each claim.
func (s space) hasSizes(want string) func() error {
	return func() error {
		var db appsv1.StatefulSet
		var claims corev1.PersistentVolumeClaimList
		if err := errors.Join(s.get("db", &db), s.Client.List(s.t.Context(), &claims, client.InNamespace(s.namespace))); err != nil {
			return err
		}
		got := db.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String() + ":"
		for _, claim := range claims.Items {
			got += fmt.Sprint(" ", claim.Spec.Resources.Requests.Storage(), "/", claim.Status.Capacity.Storage())
		}
		if got != want {
			return fmt.Errorf("the sizes are %q, want %q", got, want)
		}
		return nil
	}
}

// collecting joins checks, and first does the garbage collector's part in a recreation of the StatefulSet.
func (s space) collecting(checks ...func() error) func() error {
	return func() error {
		var db appsv1.StatefulSet
		if s.get("db", &db) == nil && db.DeletionTimestamp != nil {
			var pods corev1.PodList
			s.must(s.Client.List(s.t.Context(), &pods, client.InNamespace(s.namespace)))
			for _, pod := range pods.Items {
				s.patch(&pod, `{"metadata": {"ownerReferences": null}}`)
			}
			s.patch(&db, `{"metadata": {"finalizers": null}}`)
		}
		var errs []error
		for _, check := range checks {
			errs = append(errs, check())
		}
		return errors.Join(errs...)
	}
}

func TestClaimsThatExceedAQuotaTogetherAllStay(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	w, quota := s.sizedWidget("1Gi", true), &corev1.ResourceQuota{ObjectMeta: named("storage")}
	limit := func(hard string) { // No controller counts the quota's usage here.
		quota.Status.Hard = corev1.ResourceList{"requests.storage": resource.MustParse(hard)}
		quota.Status.Used = corev1.ResourceList{"requests.storage": resource.MustParse("3Gi")}
		s.must(s.Client.Status().Update(t.Context(), quota))
	}
	refused := s.runWith(readRights(t, statefulRole), statefulController(operator.Options{}, withReplicas(3)), func(func() error) []step {
		return []step{
			{nil, s.says("w", apply.ReasonReady, "")},
			{nil, s.hasSizes("1Gi: 1Gi/1Gi 1Gi/1Gi 1Gi/1Gi")},
			{func() { s.create(quota); limit("6Gi"); s.askFor(w, "3Gi") }, s.says("w", apply.ReasonApplyFailed, "need 6Gi more")},
			{nil, s.hasSizes("1Gi: 1Gi/1Gi 1Gi/1Gi 1Gi/1Gi")},
			{func() { s.askFor(w, "2Gi") }, s.collecting(s.says("w", apply.ReasonReady, ""), s.hasSizes("2Gi: 2Gi/2Gi 2Gi/2Gi 2Gi/2Gi"))},
		}
	})
	if refused != "" {
		t.Errorf("the server refused %s", refused)
	}
}

func TestSizeThatWasNeverDeliveredCanBeCorrected(t *testing.T) {
	s := newSpace(t)
	nodes, w := reconciletest.PlayNodes(t, s.Cluster, s.namespace), s.sizedWidget("1Gi", true)
	mgr := s.runStateful(2)
	mgr.Converges(t, s.hasSizes("1Gi: 1Gi/1Gi 1Gi/1Gi"))
	release := nodes.Hold(reconciletest.Named("data-db-0", "data-db-1"))
	s.askFor(w, "2Ti")
	reconciletest.Eventually(t, s.collecting(s.says("w", apply.ReasonProgressing, "/data-db-0"), s.hasSizes("2Ti: 2Ti/1Gi 2Ti/1Gi")))

	s.askFor(w, "1Gi") // The server takes a request back only to more than the capacity.
	reconciletest.Eventually(t, s.says("w", apply.ReasonApplyFailed, "ask for more than 1Gi"))
	s.must(s.hasSizes("2Ti: 2Ti/1Gi 2Ti/1Gi")())

	s.askFor(w, "2Gi")
	var claim corev1.PersistentVolumeClaim
	s.must(s.get("data-db-0", &claim))
	claim.ResourceVersion, claim.Spec.Resources.Requests["storage"] = "", resource.MustParse("2Gi")
	if err := s.Client.Update(t.Context(), &claim, client.DryRunAll); err != nil { // Kubernetes is older than 1.32.
		reconciletest.Eventually(t, s.says("w", apply.ReasonApplyFailed, "less than previous value"))
		s.must(s.hasSizes("2Ti: 2Ti/1Gi 2Ti/1Gi")())
		return
	}
	reconciletest.Eventually(t, s.collecting(s.hasSizes("2Gi: 2Gi/1Gi 2Gi/1Gi")))
	release()
	mgr.Converges(t, s.collecting(s.says("w", apply.ReasonReady, ""), s.hasSizes("2Gi: 2Gi/2Gi 2Gi/2Gi")))
}

func TestSizeThatWasNeverBoundCanBeCorrected(t *testing.T) {
	s := newSpace(t)
	nodes := reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	nodes.Hold(reconciletest.Named("data-db-0"))
	w, mgr := s.sizedWidget("2Ti", true), s.runStateful(1)
	mgr.Converges(t, s.hasSizes("2Ti: 2Ti/0"))
	s.askFor(w, "2Gi")
	mgr.Converges(t, s.collecting(s.says("w", apply.ReasonDegraded, "data-db-0 has failed: it cannot change from 2Ti to 2Gi"), s.hasSizes("2Gi: 2Ti/0")))
}

func TestRetainedClaimsGrowForANewOwner(t *testing.T) {
	s := newSpace(t)
	s.boundClaim("data-db-0", map[string]string{"app": "db"})
	s.boundClaim("data-db-1", nil)
	s.boundClaim("data-db-7", map[string]string{"app": "db"})
	s.boundClaim("data-db-copy", map[string]string{"app": "db"})
	release := reconciletest.PlayNodes(t, s.Cluster, s.namespace).Hold(reconciletest.Named("data-db-1"))
	s.sizedWidget("2Gi", true)
	plan := execute(t, "", []string{"plan", "--kubeconfig", s.Kubeconfig, "-n", s.namespace}, statefulController(s.options(), withReplicas(2)))
	plan.expect(t, 1, "data-db-0", "data-db-1", "data-db-7", `"1Gi" -> "2Gi"`)

	mgr := s.runStateful(2)
	mgr.Converges(t, s.says("w", apply.ReasonProgressing, "/data-db-1"))
	release()
	mgr.Converges(t, s.says("w", apply.ReasonReady, ""))
	s.must(s.hasSizes("2Gi: 2Gi/2Gi 2Gi/2Gi 2Gi/2Gi 1Gi/1Gi")())

	mgr = mgr.Restart(t)
	mgr.Quiet(t)
	if writes := mgr.Requests(reconciletest.Write, reconciletest.DryRun); len(writes) > 0 {
		t.Errorf("a restart sent %v", writes)
	}
	mgr.ClearRequests()
	mgr.Resync(t)
	mgr.Quiet(t)
	if requests := mgr.Requests(reconciletest.Read, reconciletest.Write, reconciletest.DryRun); len(requests) > 0 {
		t.Errorf("an idle pass sent %v", requests)
	}

	// An idle owner still follows its claims.
	s.boundClaim("data-db-9", map[string]string{"app": "db"})
	mgr.Converges(t, s.hasSizes("2Gi: 2Gi/2Gi 2Gi/2Gi 2Gi/2Gi 2Gi/2Gi 1Gi/1Gi"))
}

func TestRetainedClaimThatCannotGrowIsNamedAndItsSizeIsAccepted(t *testing.T) {
	s := newSpace(t)
	s.boundClaim("data-db-0", nil)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	w, mgr := s.sizedWidget("2Gi", false), s.runStateful(1)
	reconciletest.Eventually(t, s.says("w", apply.ReasonApplyFailed, "data-db-0 cannot be expanded"))
	s.askFor(w, "1Gi")
	mgr.Converges(t, s.collecting(s.says("w", apply.ReasonReady, ""), s.hasSizes("1Gi: 1Gi/1Gi")))
}

func TestGrowthThatAnEarlierReleaseRecordedIsFinished(t *testing.T) {
	s := newSpace(t)
	nodes, w := reconciletest.PlayNodes(t, s.Cluster, s.namespace), s.sizedWidget("1Gi", true)
	mgr := s.runStateful(1)
	mgr.Converges(t, s.hasSizes("1Gi: 1Gi/1Gi"))
	release := nodes.Hold(reconciletest.Named("data-db-0"))
	s.askFor(w, "2Gi")
	mgr.Converges(t, s.collecting(s.says("w", apply.ReasonProgressing, "/data-db-0"), s.hasSizes("2Gi: 2Gi/1Gi")))
	mgr.Stop()
	s.must(s.get("w", w))
	var recordKey string
	for key, value := range w.Annotations {
		var stored map[string]any
		if json.Unmarshal([]byte(value), &stored) == nil && stored["format"] != nil {
			stored["uid"] = w.UID
			stored["recreating"] = map[string]any{"apps/StatefulSet/" + s.namespace + "/db": map[string]any{"growing": true}}
			text, err := json.Marshal(stored)
			s.must(err)
			recordKey, w.Annotations[key] = key, string(text)
		}
	}
	s.must(s.Client.Update(t.Context(), w))

	mgr = s.runStateful(1)
	mgr.Quiet(t)
	s.must(s.says("w", apply.ReasonProgressing, "/data-db-0")())
	release()
	mgr.Converges(t, s.says("w", apply.ReasonReady, ""))
	s.must(s.get("w", w))
	if record := w.Annotations[recordKey]; record == "" || strings.Contains(record, "recreating") {
		t.Errorf("the record is %q, want one with no recreation", record)
	}
}

func TestRequestsFollowTheClaimsThatExistAndNotTheReplicas(t *testing.T) {
	s := newSpace(t)
	s.boundClaim("data-db-0", map[string]string{"app": "db"})
	s.boundClaim("data-db-999999", map[string]string{"app": "db"})
	w, mgr := s.sizedWidget("1Gi", true), s.runStateful(1_000_000)
	mgr.Converges(t, s.hasSizes("1Gi: 1Gi/1Gi 1Gi/1Gi"))
	mgr.ClearRequests()
	s.askFor(w, "2Gi")
	mgr.Converges(t, s.collecting(s.hasSizes("2Gi: 2Gi/1Gi 2Gi/1Gi")))
	requests := 0
	for _, request := range mgr.Requests() {
		if strings.Contains(request.Path, "persistentvolumeclaims") {
			requests++
		}
	}
	t.Log("requests about claims:", requests)
	if requests > 20 {
		t.Errorf("two claims took %d requests", requests)
	}
}

func TestNewSelectorIsJudgedByThePods(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	w, pod := s.sizedWidget("1Gi", true), &corev1.Pod{ObjectMeta: named("db-0")}
	controller := statefulController(operator.Options{}, func(w *widget, db *appsv1.StatefulSet) {
		db.Spec.Replicas, db.Spec.UpdateStrategy.Type = new(int32(1)), appsv1.OnDeleteStatefulSetStrategyType
		labels := map[string]string{"app": "db", "tier": "data"}
		if w.Labels["template"] != "" {
			db.Spec.Template.Labels = labels
		}
		if w.Labels["selector"] != "" {
			db.Spec.Selector.MatchLabels = labels
		}
	})
	statefulSetIs := func(what string, holds func(*appsv1.StatefulSet) bool) func() error {
		return func() error {
			var db appsv1.StatefulSet
			if err := errors.Join(s.get("db", &db), s.get("db-0", pod)); err != nil || !holds(&db) {
				return errors.Join(err, errors.New("the StatefulSet is not "+what))
			}
			return nil
		}
	}
	var before corev1.Pod
	refused := s.runWith(readRights(t, statefulRole), controller, func(func() error) []step {
		return []step{
			{nil, s.says("w", apply.ReasonReady, "")},
			{
				func() { s.must(s.get("db-0", &before)); s.patch(w, `{"metadata": {"labels": {"template": "new"}}}`) },
				statefulSetIs("between revisions", func(db *appsv1.StatefulSet) bool { return db.Status.CurrentRevision != db.Status.UpdateRevision }),
			},
			{func() { s.patch(w, `{"metadata": {"labels": {"selector": "new"}}}`) }, s.says("w", apply.ReasonApplyFailed, "its pod db-0")},
			{
				func() { s.patch(pod, `{"metadata": {"labels": {"tier": "data"}}}`) },
				s.collecting(statefulSetIs("the owner of the old pod, with the new selector", func(db *appsv1.StatefulSet) bool {
					adopted := len(pod.OwnerReferences) == 1 && pod.OwnerReferences[0].UID == db.UID
					return len(db.Spec.Selector.MatchLabels) == 2 && adopted && pod.UID == before.UID
				})),
			},
		}
	})
	if refused != "" {
		t.Errorf("the server refused %s", refused)
	}
}
