// Package objecttest builds the objects of the applier's table tests.
package objecttest

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// Parse returns the object in a YAML text, which need not be a complete one.
func Parse(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = convert.FromJSON(data, obj)
	}
	if err != nil {
		t.Fatal(err)
	}
	return obj
}

// Applied returns the managedFields entry of an apply that owns paths. Their steps are
// separated by spaces, and a list item's is its key: "spec ports port=80 name".
func Applied(manager string, paths ...string) metav1.ManagedFieldsEntry {
	owned := fieldpath.NewSet()
	for _, path := range paths {
		var steps []any
		for step := range strings.FieldsSeq(path) {
			steps = append(steps, element(step))
		}
		owned.Insert(fieldpath.MakePathOrDie(steps...))
	}
	data, _ := owned.ToJSON() // Strings and numbers always encode.
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: "v1",
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(data)),
	}
}

func element(step string) any {
	name, text, isItem := strings.Cut(step, "=")
	if !isItem {
		return step
	}
	if number, err := strconv.Atoi(text); err == nil {
		return fieldpath.KeyByFields(name, number)
	}
	return fieldpath.KeyByFields(name, text)
}

// Updated is [Applied] for an update or a patch.
func Updated(manager string, paths ...string) metav1.ManagedFieldsEntry {
	entry := Applied(manager, paths...)
	entry.Operation = metav1.ManagedFieldsOperationUpdate
	return entry
}

// Entries is a list of managedFields entries.
type Entries = []metav1.ManagedFieldsEntry

// Ownership returns what each manager owns of entries, as "manager: .spec.replicas", sorted.
func Ownership(t testing.TB, entries Entries) (lines []string) {
	t.Helper()
	for _, entry := range entries {
		owned := fieldpath.NewSet()
		if err := owned.FromJSON(strings.NewReader(entry.FieldsV1.GetRawString())); err != nil {
			t.Fatal(err)
		}
		for path := range owned.All() {
			lines = append(lines, entry.Manager+": "+strings.ReplaceAll(path.String(), `"`, ""))
		}
	}
	slices.Sort(lines)
	return lines
}

// Set returns the default set of the manager "op" for the Widget shop/owner.
func Set() ownership.Set {
	manager, _ := ownership.NewManager("op") // The name is valid.
	return ownership.NewSet(manager, "", ownership.Owner{
		ID:         object.ID{Group: "example.com", Kind: "Widget", Namespace: "shop", Name: "owner"},
		APIVersion: "example.com/v1", UID: "owner-uid",
	})
}

// Equal fails the test unless got is want. Empty maps and slices equal nil ones.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
