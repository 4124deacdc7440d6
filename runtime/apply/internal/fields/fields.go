// Package fields reads and edits managedFields, the server's record of which field
// manager owns which field, and predicts from it what a server-side apply will do.
// It needs no schema.
package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A Tree is a node of a managedFields entry. Its keys are "f:<field>",
// "k:<JSON key of a list item>" and "v:<JSON value in a set>". A nil node is not
// owned. An empty node is owned as one value, whatever lies beneath it.
type Tree map[string]any

// Whole reports whether the node is owned as one value.
func (f Tree) Whole() bool { return f != nil && len(f) == 0 }

// Child returns the node under key, or nil.
func (f Tree) Child(key string) Tree {
	child, _ := f[key].(map[string]any)
	return child
}

// At returns the node at trail, or the one above it that is owned whole, or nil.
func (f Tree) At(trail Trail) Tree {
	for _, key := range trail {
		if !f.Whole() {
			f = f.Child(key)
		}
	}
	return f
}

// Has reports whether f has a node of its own at trail. An empty parent, such as strategy: {}, has none in it.
func (f Tree) Has(trail Trail) bool {
	for _, key := range trail {
		f = f.Child(key)
	}
	return f != nil
}

// Overlaps reports whether f and other own a value in common.
func (f Tree) Overlaps(other Tree) bool {
	if f.Whole() && other.Whole() {
		return true
	}
	for key := range f {
		if key != "." && other.Child(key) != nil && f.Child(key).Overlaps(other.Child(key)) {
			return true
		}
	}
	return false
}

// A Trail leads to a node of a Tree, by its keys.
type Trail []string

// TrailTo returns the trail through the named fields.
func TrailTo(names ...string) Trail {
	trail := make(Trail, len(names))
	for i, name := range names {
		trail[i] = "f:" + name
	}
	return trail
}

// Child returns the trail to the node under key.
func (t Trail) Child(key string) Trail { return append(slices.Clip(t), key) }

// Covers reports whether f owns the field at path, and whether it does so only as
// part of a larger value.
func (f Tree) Covers(path object.Path) (owned, within bool) {
	for _, step := range path {
		if f.Whole() {
			return true, true
		}
		key := "f:" + step.Field
		if step.Item {
			keys := f.ItemKeys()
			i := slices.IndexFunc(keys, func(key ItemKey) bool { return step.Selects(key.values) })
			if i < 0 {
				return false, false
			}
			key = keys[i].Raw
		}
		f = f.Child(key)
	}
	return f != nil, false
}

// An Entry is what one field manager owns of an object.
type Entry struct {
	Manager string
	// Applied says that it owns them by server-side apply, and not by an update or a patch.
	Applied bool
	// Subresource is "scale" or the like for a write to one, and otherwise empty.
	Subresource string
	Fields      Tree
}

// Entries returns the managedFields of live, without copying, apart from those of its status.
func Entries(live *unstructured.Unstructured) []Entry {
	var entries []Entry
	for _, raw := range object.Items(object.Map(live.Object, "metadata")["managedFields"]) {
		if tree := object.Map(raw, "fieldsV1"); len(tree) > 0 && raw["subresource"] != "status" {
			entry := Entry{Fields: tree}
			entry.Manager, _ = raw["manager"].(string)
			entry.Subresource, _ = raw["subresource"].(string)
			entry.Applied = raw["operation"] == string(metav1.ManagedFieldsOperationApply) && entry.Subresource == ""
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
