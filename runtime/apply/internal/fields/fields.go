// Package fields reads and edits managedFields, the server's record of which field
// manager owns which field, and predicts from it what a server-side apply will do.
// It needs no schema.
package fields

import (
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A Tree is a node of a managedFields entry. Its keys are "f:<field>",
// "k:<JSON key of a list item>" and "v:<JSON value in a set>". A nil node is not
// owned. An empty node is owned as one value, whatever lies beneath it.
type Tree map[string]any

// itself is the key by which a node that has children says that it is owned too.
const itself = "."

// Whole reports whether the node is owned as one value.
func (f Tree) Whole() bool { return f != nil && len(f) == 0 }

// Child returns the node under key, or nil.
func (f Tree) Child(key string) Tree {
	child, _ := f[key].(map[string]any)
	return child
}

// At returns the node at trail, or the node above it that is owned whole, or nil.
func (f Tree) At(trail Trail) Tree {
	for _, key := range trail {
		if !f.Whole() {
			f = f.Child(key)
		}
	}
	return f
}

// Has reports whether f has a node at trail. An empty parent, such as strategy: {}, has no node in it.
func (f Tree) Has(trail Trail) bool { return f.node(trail) != nil }

func (f Tree) node(trail Trail) Tree {
	for _, key := range trail {
		f = f.Child(key)
	}
	return f
}

// ownsItself reports whether the node is owned, and is not merely on the way to an owned field.
func (f Tree) ownsItself() bool { return f.Whole() || f.Child(itself) != nil }

// encloses reports whether f owns the node at trail, or a node above it.
func (f Tree) encloses(trail Trail) bool {
	for _, key := range trail {
		f = f.Child(key)
		if f.ownsItself() {
			return true
		}
	}
	return false
}

// trails returns the trail of each owned node beneath f. [treeOf] is its inverse.
func (f Tree) trails() (all []Trail) {
	for key := range f {
		if key == itself {
			continue
		}
		child := f.Child(key)
		if child.ownsItself() {
			all = append(all, Trail{key})
		}
		for _, beneath := range child.trails() {
			all = append(all, slices.Concat(Trail{key}, beneath))
		}
	}
	return all
}

// treeOf returns the tree that owns the nodes at trails, or nil if there are none.
func treeOf(trails []Trail) Tree {
	if len(trails) == 0 {
		return nil
	}
	owned, beneath := false, map[string][]Trail{}
	for _, trail := range trails {
		if len(trail) == 0 {
			owned = true
		} else {
			beneath[trail[0]] = append(beneath[trail[0]], trail[1:])
		}
	}
	tree := Tree{}
	for key, rest := range beneath {
		tree[key] = map[string]any(treeOf(rest))
	}
	if owned && len(tree) > 0 {
		tree[itself] = map[string]any{}
	}
	return tree
}

// Overlaps reports whether f and other own a value in common.
func (f Tree) Overlaps(other Tree) bool {
	if f.Whole() && other.Whole() {
		return true
	}
	for key := range f {
		if key != itself && other.Child(key) != nil && f.Child(key).Overlaps(other.Child(key)) {
			return true
		}
	}
	return false
}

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
