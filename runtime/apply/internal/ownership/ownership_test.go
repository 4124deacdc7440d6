package ownership_test

import (
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

var set = objecttest.Set()

func member(t *testing.T, namespace string, keep bool) *unstructured.Unstructured {
	t.Helper()
	obj := objecttest.Parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: `+namespace+`}}`)
	if err := set.Mark(obj, keep); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestMarkRefersToTheOwnerOnlyWhereTheCollectorMayDelete(t *testing.T) {
	controlled := func(namespace string, keep bool) bool {
		return ownership.Controlled(member(t, namespace, keep), set.Owner.UID)
	}
	objecttest.Equal(t, "at home, kept, far away", []bool{controlled("shop", false), controlled("shop", true), controlled("far", false)}, []bool{true, false, false})
}

func TestProofHoldsOnlyForItsOwnObjectAndSet(t *testing.T) {
	obj := member(t, "shop", false)
	duplicate, restored := obj.DeepCopy(), set
	duplicate.SetName("copy")
	restored.Owner.UID = "new"
	objecttest.Equal(t, "itself, for a restored owner, a copy, for another set",
		[]bool{set.Proves(obj), restored.Proves(obj), set.Proves(duplicate), ownership.NewSet(set.Manager, "extra", set.Owner).Proves(obj)},
		[]bool{true, true, false, false})
}

func TestReleaseLeavesOnlyANote(t *testing.T) {
	obj := member(t, "shop", false)
	set.Release(obj).ApplyTo(obj)
	objecttest.Equal(t, "proven, labelled, owned, released",
		[]bool{set.Proves(obj), set.Labels(obj), len(obj.GetOwnerReferences()) > 0, set.Released(obj)}, []bool{false, false, false, true})
}

func TestRestoreMarks(t *testing.T) {
	references := func(edit func([]metav1.OwnerReference) []metav1.OwnerReference) func(*unstructured.Unstructured) {
		return func(live *unstructured.Unstructured) { live.SetOwnerReferences(edit(live.GetOwnerReferences())) }
	}
	want := member(t, "shop", false)
	for reason, damage := range map[string]func(*unstructured.Unstructured){
		"no labels":      func(live *unstructured.Unstructured) { live.SetLabels(nil) },
		"no proof":       func(live *unstructured.Unstructured) { live.SetAnnotations(nil) },
		"a stale policy": func(live *unstructured.Unstructured) { object.Annotate(live, wellknown.DisposableAnnotation, "true") },
		"no reference":   references(func([]metav1.OwnerReference) []metav1.OwnerReference { return nil }),
		"an earlier owner": references(func(refs []metav1.OwnerReference) []metav1.OwnerReference {
			refs[0].UID = "earlier"
			return refs
		}),
		"a retired version": references(func(refs []metav1.OwnerReference) []metav1.OwnerReference {
			refs[0].APIVersion = "example.com/v1beta1"
			return refs
		}),
	} {
		live := want.DeepCopy()
		damage(live)
		ownership.RestoreMarks(want, set.Owner.UID, live).ApplyTo(live)
		objecttest.Equal(t, reason, live, want)
	}
	objecttest.Equal(t, "no edit for an intact object", ownership.RestoreMarks(want, set.Owner.UID, want).Empty(), true)

	kept := want.DeepCopy()
	object.Annotate(kept, wellknown.KeepAnnotation, "true")
	ownership.RestoreMarks(want, set.Owner.UID, kept).ApplyTo(kept)
	objecttest.Equal(t, "kept by hand, and still referring", []bool{object.MarkedKeep(kept), ownership.Controlled(kept, set.Owner.UID)}, []bool{true, false})
}

func TestPredecessors(t *testing.T) {
	applied, updated := objecttest.Applied, objecttest.Updated
	for reason, test := range map[string]struct {
		entries objecttest.Entries
		want    int
	}{
		"before our first apply":          {objecttest.Entries{updated("manager", "data a")}, 1},
		"sharing a value with us":         {objecttest.Entries{applied("op", "data a"), updated("manager", "data a", "data b")}, 1},
		"beside us after take-over":       {objecttest.Entries{applied("op", "data a"), updated("manager", "data b")}, 0},
		"sharing only a reference":        {objecttest.Entries{applied("op", "metadata ownerReferences uid=x"), updated("manager", "metadata ownerReferences uid=x")}, 0},
		"under a name that is not listed": {objecttest.Entries{updated("other", "data a")}, 0},
	} {
		live := &unstructured.Unstructured{}
		live.SetManagedFields(test.entries)
		objecttest.Equal(t, reason, len(ownership.Predecessors(live, "op", []string{"manager"})), test.want)
	}
}

func TestCascadeOf(t *testing.T) {
	intact, struck := set.WithOrphanMarker(nil), objecttest.Entries{objecttest.Applied(set.Manager.RecordManager(), "metadata finalizers")}
	for reason, test := range map[string]struct {
		owner metav1.ObjectMeta
		want  ownership.Cascade
	}{
		"the marker is intact":           {metav1.ObjectMeta{ManagedFields: intact}, ownership.CascadeDelete},
		"the collector is still to come": {metav1.ObjectMeta{ManagedFields: intact, Finalizers: []string{"orphan"}}, ownership.CascadeOrphan},
		"the collector has been":         {metav1.ObjectMeta{ManagedFields: struck}, ownership.CascadeOrphan},
		"there is no marker":             {metav1.ObjectMeta{}, ownership.CascadeUnknown},
		"it is a foreground deletion":    {metav1.ObjectMeta{Finalizers: []string{"foregroundDeletion"}}, ownership.CascadeDelete},
	} {
		objecttest.Equal(t, reason, ownership.CascadeOf(&test.owner, set.Manager), test.want)
	}
}

func TestSlugsAreDistinctLabels(t *testing.T) {
	label, seen := regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,48}[a-z0-9])?$`), map[string]bool{}
	for _, name := range []string{"my-op", "My Op", "my.op", "日本", strings.Repeat("a", 60), strings.Repeat("a", 61)} {
		slug := ownership.Slug(name)
		if !label.MatchString(slug) || seen[slug] {
			t.Errorf("the slug of %q is %q", name, slug)
		}
		seen[slug] = true
	}
}
