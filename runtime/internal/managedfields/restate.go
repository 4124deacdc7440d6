// Package managedfields moves the entries of managedFields off API versions that are being retired.
package managedfields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Restate returns managedFields in which every entry is for the version stored, or for the version kept.
// A server-side apply converts the object to the version of each entry, and so fails once that version is gone.
func Restate(
	entries []metav1.ManagedFieldsEntry, stored, kept schema.GroupVersion,
) ([]metav1.ManagedFieldsEntry, error) {
	var restated []metav1.ManagedFieldsEntry
	for _, entry := range entries {
		if entry.APIVersion != kept.String() {
			entry.APIVersion = stored.String()
		}
		// Of two entries that differ only in their fields, the server would keep one.
		twin := slices.IndexFunc(restated, func(other metav1.ManagedFieldsEntry) bool {
			return other.Manager == entry.Manager && other.Operation == entry.Operation &&
				other.Subresource == entry.Subresource && other.APIVersion == entry.APIVersion
		})
		if twin < 0 {
			restated = append(restated, entry)
			continue
		}
		fields, err := union(restated[twin].FieldsV1, entry.FieldsV1)
		if err != nil {
			return nil, err
		}
		restated[twin].FieldsV1 = fields
	}
	return restated, nil
}

func union(all ...*metav1.FieldsV1) (*metav1.FieldsV1, error) {
	joined := fieldpath.NewSet()
	for _, fields := range all {
		if fields == nil {
			continue
		}
		set := fieldpath.NewSet()
		if err := set.FromJSON(fields.GetRawReader()); err != nil {
			return nil, err
		}
		joined = joined.Union(set)
	}
	raw, err := joined.ToJSON()
	return metav1.NewFieldsV1(string(raw)), err
}
