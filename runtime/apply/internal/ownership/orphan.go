package ownership

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// `kubectl delete --cascade=orphan` puts the "orphan" finalizer on an owner, and the
// garbage collector takes it off within milliseconds. Members with an owner reference show
// what happened by losing it; members in other namespaces have none to lose.
//
// So that teardown can tell even after downtime, the owner carries an orphan marker: a
// managedFields entry that owns the "orphan" finalizer while that is absent. The DELETE
// that adds the finalizer bypasses field management, and the collector's patch that removes
// it also removes it from every entry. The marker owns a second finalizer, which never
// exists, so that the entry itself stays.
const (
	orphanField = `"v:\"` + metav1.FinalizerOrphanDependents + `\""`
	anchorField = `"v:\"reconciler-gen.dev/witness\""`
)

// WithOrphanMarker returns entries with a fresh orphan marker among them.
func (s Set) WithOrphanMarker(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	owned := fmt.Sprintf(`{"f:metadata":{"f:finalizers":{%s:{},%s:{}}}}`, orphanField, anchorField)
	return append(s.Manager.WithoutOrphanMarker(entries), metav1.ManagedFieldsEntry{
		Manager:    s.Manager.RecordManager(),
		Operation:  metav1.ManagedFieldsOperationApply,
		APIVersion: s.Owner.APIVersion,
		FieldsType: "FieldsV1",
		FieldsV1:   metav1.NewFieldsV1(owned),
	})
}

// WithoutOrphanMarker returns a copy of entries without the manager's orphan marker.
func (m Manager) WithoutOrphanMarker(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	return slices.DeleteFunc(slices.Clone(entries), m.isOrphanMarker)
}

func (m Manager) isOrphanMarker(entry metav1.ManagedFieldsEntry) bool {
	return entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil &&
		entry.Manager == m.RecordManager()
}

// A Cascade is what an owner shows of a wish to leave its dependents behind.
type Cascade int

// An owner that is not being deleted has the zero Cascade.
const (
	// CascadeDelete says that there has been no such wish.
	CascadeDelete Cascade = iota
	// CascadeOrphan says that the owner was deleted with --cascade=orphan.
	CascadeOrphan
	// CascadeUnknown says that the owner has no orphan marker, as when it was made from a copy of another.
	CascadeUnknown
)

// OrphanMarker reads the manager's orphan marker on owner.
func (m Manager) OrphanMarker(owner metav1.Object) Cascade {
	entries := owner.GetManagedFields()
	switch i := slices.IndexFunc(entries, m.isOrphanMarker); {
	case i < 0:
		return CascadeUnknown
	case strings.Contains(entries[i].FieldsV1.GetRawString(), orphanField):
		return CascadeDelete
	}
	return CascadeOrphan
}

// CascadeOf says how a terminating owner, read with its managedFields, was deleted. The
// first of managers that has a marker on it decides.
func CascadeOf(owner metav1.Object, managers ...Manager) Cascade {
	switch finalizers := owner.GetFinalizers(); {
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		return CascadeOrphan
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		return CascadeDelete
	}
	for _, m := range managers {
		if cascade := m.OrphanMarker(owner); cascade != CascadeUnknown {
			return cascade
		}
	}
	return CascadeUnknown
}
