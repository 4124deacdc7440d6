package managedfields

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestEntriesMoveToAVersionThatStaysAndLoseNoField(t *testing.T) {
	entry := func(manager, version, field string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "g/" + version,
			FieldsV1: metav1.NewFieldsV1(fmt.Sprintf(`{"f:%s":{}}`, field)),
		}
	}
	entries := []metav1.ManagedFieldsEntry{entry("a", "v1", "x"), entry("b", "v2", "y"), entry("a", "v3", "z")}
	restated, err := Restate(entries, schema.GroupVersion{Group: "g", Version: "v3"}, schema.GroupVersion{Group: "g", Version: "v2"})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range restated {
		got = append(got, fmt.Sprint(e.Manager, " ", e.APIVersion, " ", e.FieldsV1.GetRawString()))
	}
	if want := []string{`a g/v3 {"f:x":{},"f:z":{}}`, `b g/v2 {"f:y":{}}`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
