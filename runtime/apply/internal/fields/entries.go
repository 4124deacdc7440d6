package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// An Entry is what one field manager owns of an object.
type Entry struct {
	Manager string
	// Applied says that the manager owns the fields by server-side apply, and not by an update or a patch.
	Applied bool
	// Subresource is "scale" or the like for a write to a subresource, and otherwise empty.
	Subresource string
	Fields      Tree
}

func storedEntries(live *unstructured.Unstructured) []map[string]any {
	return object.Items(object.Map(live.Object, "metadata")["managedFields"])
}

func parseEntry(stored map[string]any) Entry {
	entry := Entry{Fields: object.Map(stored, "fieldsV1")}
	entry.Manager, _ = stored["manager"].(string)
	entry.Subresource, _ = stored["subresource"].(string)
	entry.Applied = stored["operation"] == string(metav1.ManagedFieldsOperationApply) && entry.Subresource == ""
	return entry
}

// sameWriter reports whether e and other record the same kind of write by the same manager.
func (e Entry) sameWriter(other Entry) bool {
	return e.Manager == other.Manager && e.Applied == other.Applied && e.Subresource == other.Subresource
}

// Entries returns the managedFields of live, without copying, and without the entries for its status.
func Entries(live *unstructured.Unstructured) []Entry {
	var entries []Entry
	for _, stored := range storedEntries(live) {
		if entry := parseEntry(stored); len(entry.Fields) > 0 && entry.Subresource != "status" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Applied returns the fields that manager owns of live through server-side apply.
func Applied(live *unstructured.Unstructured, manager string) Tree {
	for _, entry := range Entries(live) {
		if entry.Manager == manager && entry.Applied {
			return entry.Fields
		}
	}
	return nil
}

// Owned reports whether any manager owns the field at trail. If none does, the server set it.
func Owned(live *unstructured.Unstructured, trail Trail) bool {
	return slices.ContainsFunc(Entries(live), func(entry Entry) bool { return entry.Fields.Has(trail) })
}

// OwnsAlone reports whether manager owns the field at path, and no other does.
func OwnsAlone(live *unstructured.Unstructured, manager string, path object.Path) bool {
	ours := false
	for _, entry := range Entries(live) {
		if owned, within := entry.Fields.Covers(path); owned && !within {
			if entry.Manager != manager {
				return false
			}
			ours = true
		}
	}
	return ours
}

// OtherOwner names a manager, other than ours, that owns the node at trail. Nobody
// owns a field that was removed.
func OtherOwner(live *unstructured.Unstructured, ours string, trail Trail) string {
	for _, entry := range Entries(live) {
		if entry.Fields.At(trail) != nil && entry.Manager != ours {
			return entry.Manager
		}
	}
	return ""
}
