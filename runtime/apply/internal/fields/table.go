package fields

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// A Table is the managedFields of an object, open for editing on behalf of one manager.
//
// An apply removes exactly the fields that its manager owned alone and no longer sends.
// So to remove a field, the manager takes it first; and to keep one, it gives it away.
type Table struct {
	manager    string
	apiVersion string
	rows       []*row
}

type row struct {
	metav1.ManagedFieldsEntry
	owned *fieldpath.Set
}

// NewTable reads the managedFields of live.
func NewTable(live *unstructured.Unstructured, manager string) (*Table, error) {
	t := &Table{manager: manager, apiVersion: live.GetAPIVersion()}
	for _, entry := range live.GetManagedFields() {
		r := &row{ManagedFieldsEntry: entry, owned: fieldpath.NewSet()}
		if entry.FieldsV1 != nil {
			if err := r.owned.FromJSON(strings.NewReader(entry.FieldsV1.GetRawString())); err != nil {
				return nil, fmt.Errorf("read the managedFields of %s: %w", entry.Manager, err)
			}
		}
		t.rows = append(t.rows, r)
	}
	return t, nil
}

func (r *row) is(entry Entry) bool {
	applied := r.Operation == metav1.ManagedFieldsOperationApply && r.Subresource == ""
	return r.Manager == entry.Manager && applied == entry.Applied && r.Subresource == entry.Subresource
}

// applied returns the row of manager's applies, which it adds if there is none.
func (t *Table) applied(manager string) *row {
	i := slices.IndexFunc(t.rows, func(r *row) bool { return r.is(Entry{Manager: manager, Applied: true}) })
	if i >= 0 {
		return t.rows[i]
	}
	added := &row{owned: fieldpath.NewSet(), ManagedFieldsEntry: metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: t.apiVersion, FieldsType: "FieldsV1",
	}}
	t.rows = append(t.rows, added)
	return added
}

// setOf leaves out a trail with a key that the server would not have written, since that names no field.
func setOf(trails []Trail) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, trail := range trails {
		var elements fieldpath.Path
		for _, key := range trail {
			if element, err := fieldpath.DeserializePathElement(key); err == nil {
				elements = append(elements, element)
			}
		}
		if len(elements) == len(trail) {
			set.Insert(elements)
		}
	}
	return set
}

// Take makes the fields at trails, with all beneath them, ours alone.
func (t *Table) Take(trails ...Trail) {
	taken, ours := setOf(trails), t.applied(t.manager)
	for _, r := range t.rows {
		r.owned = r.owned.RecursiveDifference(taken)
	}
	ours.owned = ours.owned.Union(taken)
}

// TakeFrom moves all that entry owns to us, apart from what lies at or beneath except.
func (t *Table) TakeFrom(entry Entry, except ...Trail) {
	left, ours := setOf(except), t.applied(t.manager)
	for _, r := range t.rows {
		if r.is(entry) {
			taken := r.owned.RecursiveDifference(left)
			ours.owned, r.owned = ours.owned.Union(taken), r.owned.Difference(taken)
		}
	}
}

// Unshare removes from entry what we own too, and all that it owns inside our list
// items, where a default would otherwise keep an item that we drop.
func (t *Table) Unshare(entry Entry) {
	ours, items := t.applied(t.manager).owned, fieldpath.NewSet()
	for elements := range ours.All() {
		if elements[len(elements)-1].Key != nil {
			items.Insert(elements.Copy())
		}
	}
	for _, r := range t.rows {
		if r.is(entry) {
			r.owned = r.owned.Difference(ours).RecursiveDifference(items)
		}
	}
}

// OwnsAlone reports whether we own the field at trail, and nobody else does.
func (t *Table) OwnsAlone(trail Trail) bool {
	wanted, ours := setOf([]Trail{trail}), t.applied(t.manager)
	owns := func(r *row) bool { return !r.owned.Intersection(wanted).Empty() }
	return owns(ours) && !slices.ContainsFunc(t.rows, func(r *row) bool { return r != ours && owns(r) })
}

// Give moves our fields at trails to another manager.
func (t *Table) Give(manager string, trails ...Trail) {
	given, ours, theirs := setOf(trails), t.applied(t.manager), t.applied(manager)
	ours.owned, theirs.owned = ours.owned.Difference(given), theirs.owned.Union(given)
}

// Restate puts the entries of apiVersions under the version in which the object was read.
func (t *Table) Restate(apiVersions ...string) {
	for _, r := range t.rows {
		if slices.Contains(apiVersions, r.APIVersion) {
			r.APIVersion = t.apiVersion
		}
	}
}

// Entries returns the table as managedFields.
func (t *Table) Entries() ([]metav1.ManagedFieldsEntry, error) {
	var entries []metav1.ManagedFieldsEntry
	for _, r := range t.rows {
		if r.owned.Empty() {
			continue
		}
		data, err := r.owned.ToJSON()
		if err != nil {
			return nil, fmt.Errorf("write the managedFields of %s: %w", r.Manager, err)
		}
		entry := r.ManagedFieldsEntry
		entry.FieldsV1 = metav1.NewFieldsV1(string(data))
		entries = append(entries, entry)
	}
	return entries, nil
}
