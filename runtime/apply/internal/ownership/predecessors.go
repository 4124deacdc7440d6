package ownership

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// SharedMetadata is the metadata that any controller may add to. It is never taken from another manager.
var SharedMetadata = []fields.Trail{
	fields.TrailTo("metadata", "finalizers"),
	fields.TrailTo("metadata", "ownerReferences"),
}

// OwnsProof reports whether entry owns our proof of membership. Such an entry is our own, or
// belongs to a tool that restored the object from a backup.
func OwnsProof(entry fields.Entry) bool { return ownsAnnotation(entry, wellknown.MemberAnnotation) }

// OwnsDigest reports whether entry owns the digest, as an applier's entry does.
func OwnsDigest(entry fields.Entry) bool { return ownsAnnotation(entry, wellknown.DigestAnnotation) }

func ownsAnnotation(entry fields.Entry, key string) bool {
	return entry.Fields.Has(fields.TrailTo("metadata", "annotations", key))
}

// Predecessors returns the entries of previous managers whose fields manager has yet to take over.
//
// A name such as "manager" is common, so an entry of that name counts only if we have never
// applied the object, or if it owns a value that we apply too. What it wrote beside ours,
// after we took the object over, is another controller's.
func Predecessors(live *unstructured.Unstructured, manager string, previous []string) []fields.Entry {
	if len(previous) == 0 {
		return nil
	}
	ours := fields.Applied(live, manager)
	return slices.DeleteFunc(fields.Entries(live), func(entry fields.Entry) bool {
		isOurs := entry.Manager == manager && entry.Applied
		if isOurs || entry.Subresource != "" || !slices.Contains(previous, entry.Manager) {
			return true
		}
		return ours != nil && !withoutSharedMetadata(entry.Fields).Overlaps(ours)
	})
}

func withoutSharedMetadata(tree fields.Tree) fields.Tree {
	tree, within := maps.Clone(tree), maps.Clone(tree.Child("f:metadata"))
	for _, trail := range SharedMetadata {
		delete(within, trail[1])
	}
	tree["f:metadata"] = map[string]any(within)
	if len(within) == 0 {
		delete(tree, "f:metadata")
	}
	return tree
}
