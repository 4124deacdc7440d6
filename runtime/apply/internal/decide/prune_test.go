package decide_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

func TestPrune(t *testing.T) {
	type live = *unstructured.Unstructured
	annotated := func(key, value string) func(live) { return func(obj live) { object.Annotate(obj, key, value) } }
	far := func(obj live) {
		obj.SetNamespace("far")
		if err := set.Mark(obj, false); err != nil {
			t.Fatal(err)
		}
	}
	needed := func(by object.Need) func(live) {
		return func(obj live) {
			obj.SetOwnerReferences(nil)
			object.Annotate(obj, wellknown.NeededByAnnotation, string(by))
		}
	}
	for reason, test := range map[string]struct {
		change  func(live)
		cascade ownership.Cascade
		want    string
	}{
		"a member":                 {func(live) {}, ownership.CascadeDelete, "delete"},
		"a successor":              {func(obj live) { obj.SetUID("other") }, ownership.CascadeDelete, "none: no longer the set's"},
		"a copy":                   {func(obj live) { obj.SetName("copy") }, ownership.CascadeDelete, "none: no longer the set's"},
		"one that is going":        {func(obj live) { obj.SetDeletionTimestamp(new(metav1.Now())) }, ownership.CascadeDelete, "none"},
		"a kept one":               {annotated(wellknown.KeepAnnotation, "true"), ownership.CascadeDelete, "release: marked Keep"},
		"unreadable policy":        {annotated(wellknown.WaveAnnotation, "first"), ownership.CascadeDelete, "release: marked Keep"},
		"no reference":             {func(obj live) { obj.SetOwnerReferences(nil) }, ownership.CascadeDelete, "release: reference was removed"},
		"another controller":       {func(obj live) { obj.SetOwnerReferences([]metav1.OwnerReference{{Controller: new(true)}}) }, ownership.CascadeDelete, "release: another controller"},
		"orphaned":                 {func(live) {}, ownership.CascadeOrphan, "release: --cascade=orphan"},
		"needed by hooks":          {needed(object.NeededByDeleteHooks), ownership.CascadeDelete, "delete"},
		"needed, maybe orphaned":   {needed(object.NeededByDeleteHooks), ownership.CascadeUnknown, "release: may have been deleted"},
		"needed by data":           {needed(object.NeededByData), ownership.CascadeDelete, "release: exist nowhere else"},
		"far away":                 {far, ownership.CascadeDelete, "delete"},
		"far, and maybe orphaned":  {far, ownership.CascadeUnknown, "release: may have been deleted"},
		"near, and maybe orphaned": {func(live) {}, ownership.CascadeUnknown, "delete"},
	} {
		t.Run(reason, func(t *testing.T) {
			obj := member(t, configMap)
			test.change(obj)
			step := decide.Prune(set, "", obj, decide.Removal{Cascade: test.cascade})
			expect(t, step, test.want)
			objecttest.Equal(t, "the owner is confirmed first", step.Confirm == decide.ConfirmInTier, !step.Final())
		})
	}
	expect(t, decide.Prune(set, "", member(t, "apiVersion: v1, kind: PersistentVolumeClaim"), decide.Removal{}), "release: holds data")
	expect(t, decide.Prune(set, "", member(t, configMap), decide.Removal{Unsaved: true}), "release: hooks could not run")
}

func TestNeedsFinalizer(t *testing.T) {
	for members, want := range map[string]bool{
		"wave=0, wave=0": false, "wave=1, wave=1": false, "hook=PreSync, wave=0": false, "wave=0, wave=1": true, "wave=0, keep": true,
	} {
		objecttest.Equal(t, members, decide.NeedsFinalizer(func(yield func(decide.Rank, *desired.Summary) bool) {
			for words := range strings.SplitSeq(members, ",") {
				policy := policyOf(t, words)
				if !yield(decide.RankOf(object.ConfigMap, policy), &desired.Summary{Policy: policy, Controlled: !policy.Keep}) {
					return
				}
			}
		}), want)
	}
}

func TestRanksAreInOrder(t *testing.T) {
	var previous *decide.Rank
	for _, next := range []struct{ kind, policy string }{
		{"Job.batch", "hook=PreSync wave=9"},
		{"Deployment.apps", "wave=-1"},
		{"Namespace", ""},
		{"Role.rbac.authorization.k8s.io", ""},
		{"RoleBinding.rbac.authorization.k8s.io", ""},
		{"Widget.example.com", ""},
		{"ValidatingWebhookConfiguration.admissionregistration.k8s.io", ""},
		{"ConfigMap", "hook=Sync wave=1"},
		{"Job.batch", "hook=PostSync wave=-9"},
		{"Job.batch", "hook=SyncFail"},
	} {
		policy := policyOf(t, next.policy)
		rank := decide.RankOf(schema.ParseGroupKind(next.kind), policy)
		if previous != nil && previous.Compare(rank) >= 0 {
			t.Errorf("%v does not come after the one before", next)
		}
		previous = &rank
	}
}

func TestHolds(t *testing.T) {
	for _, test := range []struct {
		progress decide.Progress
		health   health.State
		want     decide.Hold
	}{
		{decide.Done, health.Healthy, decide.HoldNothing},
		{decide.Skipped, "", decide.HoldNothing},
		{decide.Done, health.Progressing, decide.HoldNextWave},
		{decide.Done, health.Failed, decide.HoldNextWave},
		{decide.Done, health.Terminating, decide.HoldPruning},
		{decide.Pending, health.Healthy, decide.HoldPruning},
		{decide.Failed, health.Healthy, decide.HoldNextTier},
	} {
		objecttest.Equal(t, fmt.Sprint(test), decide.Holds(test.progress, test.health), test.want)
	}
}
