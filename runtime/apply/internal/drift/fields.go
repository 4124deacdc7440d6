package drift

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// Fields is a node of a managedFields entry. Its keys are "f:<field>",
// "k:<JSON key of a list item>" and "v:<JSON value in a set>". A nil node is not
// owned. An empty node is owned as one value, whatever lies beneath it.
type Fields map[string]any

func (f Fields) whole() bool { return f != nil && len(f) == 0 }

func (f Fields) child(key string) Fields {
	child, _ := f[key].(map[string]any)
	return child
}

// Covers reports whether f owns the field at path, and whether it does so only as
// part of a larger value.
func (f Fields) Covers(path object.Path) (owned, within bool) {
	for _, step := range path {
		if f.whole() {
			return true, true
		}
		key := "f:" + step.Field
		if step.Item {
			keys := f.itemKeys()
			i := slices.IndexFunc(keys, func(key itemKey) bool { return step.Selects(key.fields) })
			if i < 0 {
				return false, false
			}
			key = keys[i].raw
		}
		f = f.child(key)
	}
	return f != nil, false
}

// An Entry is what one field manager owns of an object.
type Entry struct {
	Manager string
	Applied bool
	Fields  Fields
}

// Entries returns the managedFields of live, without copying, apart from those of its status.
func Entries(live *unstructured.Unstructured) []Entry {
	var entries []Entry
	for _, raw := range object.Items(object.Map(live.Object, "metadata")["managedFields"]) {
		if fields := object.Map(raw, "fieldsV1"); len(fields) > 0 && raw["subresource"] != "status" {
			manager, _ := raw["manager"].(string)
			applied := raw["operation"] == string(metav1.ManagedFieldsOperationApply) && raw["subresource"] == nil
			entries = append(entries, Entry{Manager: manager, Applied: applied, Fields: fields})
		}
	}
	return entries
}

// Applied returns the fields that manager owns of live through server-side apply.
func Applied(live *unstructured.Unstructured, manager string) Fields {
	for _, entry := range Entries(live) {
		if entry.Manager == manager && entry.Applied {
			return entry.Fields
		}
	}
	return nil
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

// Foldable reports whether entry is one of a previous manager, whose fields are to become manager's.
func Foldable(entry metav1.ManagedFieldsEntry, manager string, previous []string) bool {
	ours := entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply
	return !ours && entry.Subresource == "" && slices.Contains(previous, entry.Manager)
}

// blame names the manager, other than ours, that owns the node at trail. Nobody
// owns a field that was removed.
func blame(live *unstructured.Unstructured, ours string, trail []string) string {
	for _, entry := range Entries(live) {
		node := entry.Fields
		for _, key := range trail {
			if !node.whole() {
				node = node.child(key)
			}
		}
		if node != nil && entry.Manager != ours {
			return entry.Manager
		}
	}
	return ""
}
