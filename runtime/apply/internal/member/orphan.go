package member

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// `kubectl delete --cascade=orphan` puts the "orphan" finalizer on an owner, and
// the collector takes it off within milliseconds. Members with an owner reference
// show what happened by losing it; members in other namespaces have none to lose.
//
// So that teardown can tell even after downtime, the owner carries a witness: a
// managedFields entry that claims the "orphan" finalizer while it is absent. The
// DELETE that adds the finalizer bypasses field management, and the collector's
// patch that removes it strikes it from every entry. A second claim, which nobody
// ever touches, tells a witness that saw this from one that was erased.
const (
	orphanClaim = `"v:\"` + metav1.FinalizerOrphanDependents + `\""`
	anchorClaim = `"v:\"reconciler-gen.dev/witness\""`
)

// witnessed returns entries with an intact witness among them.
func (s Set) witnessed(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	claims := fmt.Sprintf(`{"f:metadata":{"f:finalizers":{%s:{},%s:{}}}}`, orphanClaim, anchorClaim)
	return append(slices.DeleteFunc(slices.Clone(entries), s.Manager.isWitness), metav1.ManagedFieldsEntry{
		Manager:    s.Manager.Clerk(),
		Operation:  metav1.ManagedFieldsOperationApply,
		APIVersion: s.Owner.APIVersion,
		FieldsType: "FieldsV1",
		FieldsV1:   metav1.NewFieldsV1(claims),
	})
}

func (m Manager) isWitness(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == m.Clerk() && entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil
}

// witness reports whether owner has a witness, and whether that has yet to see an orphaning.
func (m Manager) witness(owner metav1.Object) (present, intact bool) {
	entries := owner.GetManagedFields()
	i := slices.IndexFunc(entries, m.isWitness)
	return i >= 0, i >= 0 && strings.Contains(entries[i].FieldsV1.GetRawString(), orphanClaim)
}

// Orphaning reports whether owner, read with its managedFields, was deleted with
// the wish to leave its dependents behind.
func (m Manager) Orphaning(owner metav1.Object) bool {
	present, intact := m.witness(owner)
	return owner.GetDeletionTimestamp() != nil &&
		(present && !intact || slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents))
}
