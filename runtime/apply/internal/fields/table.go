package fields

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Table is the managedFields of an object, open for editing on behalf of one manager.
//
// An apply removes exactly the fields that its manager owned alone and no longer sends.
// So to remove a field, the manager takes it first; and to keep a field, it gives it away.
type Table struct {
	manager    string
	apiVersion string
	rows       []*row
}

// A row replaces its Fields at each edit, since they start out as the live object's.
type row struct {
	Entry
	// header has the rest of the stored entry, such as its time.
	header metav1.ManagedFieldsEntry
}

func (r *row) add(trails []Trail) { r.Fields = treeOf(slices.Concat(r.Fields.trails(), trails)) }

// remove takes the nodes that match out of the row, and returns them.
func (r *row) remove(matches func(Trail) bool) (removed []Trail) {
	var kept []Trail
	for _, trail := range r.Fields.trails() {
		if matches(trail) {
			removed = append(removed, trail)
		} else {
			kept = append(kept, trail)
		}
	}
	r.Fields = treeOf(kept)
	return removed
}

// NewTable reads the managedFields of live.
func NewTable(live *unstructured.Unstructured, manager string) (*Table, error) {
	t := &Table{manager: manager, apiVersion: live.GetAPIVersion()}
	for _, stored := range storedEntries(live) {
		r := &row{Entry: parseEntry(stored)}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored, &r.header); err != nil {
			return nil, fmt.Errorf("read the managedFields of %s: %w", r.Manager, err)
		}
		t.rows = append(t.rows, r)
	}
	return t, nil
}

// applied returns the row of manager's applies, which it adds if there is none.
func (t *Table) applied(manager string) *row {
	entry := Entry{Manager: manager, Applied: true}
	if i := slices.IndexFunc(t.rows, func(r *row) bool { return r.sameWriter(entry) }); i >= 0 {
		return t.rows[i]
	}
	added := &row{Entry: entry, header: metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply,
		APIVersion: t.apiVersion, FieldsType: "FieldsV1",
	}}
	t.rows = append(t.rows, added)
	return added
}

// Take makes the fields at trails, with all beneath them, ours alone.
func (t *Table) Take(trails ...Trail) {
	// A prediction has the key "" for a list item that nobody owns. No entry can name such an item.
	trails = slices.DeleteFunc(slices.Clone(trails), func(trail Trail) bool { return slices.Contains(trail, "") })
	taken := treeOf(trails)
	for _, r := range t.rows {
		r.remove(taken.encloses)
	}
	t.applied(t.manager).add(trails)
}

// TakeFrom moves all that entry owns to us, apart from what lies at or beneath except.
func (t *Table) TakeFrom(entry Entry, except ...Trail) {
	left, ours := treeOf(except), t.applied(t.manager)
	for _, r := range t.rows {
		if r.sameWriter(entry) {
			taken := r.remove(func(trail Trail) bool { return !left.encloses(trail) })
			ours.add(taken)
		}
	}
}

// Unshare removes from entry what we own too, and all that it owns inside our list
// items, where a default would otherwise keep an item that we drop.
func (t *Table) Unshare(entry Entry) {
	ours := t.applied(t.manager).Fields
	items := treeOf(slices.DeleteFunc(ours.trails(), func(trail Trail) bool { return !trail.endsAtItem() }))
	for _, r := range t.rows {
		if r.sameWriter(entry) {
			r.remove(func(trail Trail) bool { return ours.node(trail).ownsItself() || items.encloses(trail) })
		}
	}
}

// OwnsAlone reports whether we own the field at trail, and nobody else does.
func (t *Table) OwnsAlone(trail Trail) bool {
	ours := t.applied(t.manager)
	owns := func(r *row) bool { return r.Fields.node(trail).ownsItself() }
	return owns(ours) && !slices.ContainsFunc(t.rows, func(r *row) bool { return r != ours && owns(r) })
}

// Give moves our fields at trails to another manager.
func (t *Table) Give(manager string, trails ...Trail) {
	given := treeOf(trails)
	t.applied(t.manager).remove(func(trail Trail) bool { return given.node(trail).ownsItself() })
	t.applied(manager).add(trails)
}

// Entries returns the table as managedFields.
func (t *Table) Entries() ([]metav1.ManagedFieldsEntry, error) {
	var entries []metav1.ManagedFieldsEntry
	for _, r := range t.rows {
		if len(r.Fields) == 0 {
			continue
		}
		data, err := json.Marshal(r.Fields)
		if err != nil {
			return nil, fmt.Errorf("write the managedFields of %s: %w", r.Manager, err)
		}
		entry := r.header
		entry.FieldsV1 = metav1.NewFieldsV1(string(data))
		entries = append(entries, entry)
	}
	return entries, nil
}
