package fields

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Prediction is what a server-side apply would make of an object, before the server
// defaults and validates it.
//
// The server can be asked that only about the object as it is stored. A prediction also
// answers for an object whose managedFields we have yet to edit, and for an apply that is invalid.
type Prediction struct {
	Object *unstructured.Unstructured
	// Extras are the fields and list items of Object, outside metadata and status, that the
	// apply does not send: other managers' and the server's defaults. None lies inside another.
	Extras []Extra
	// Emptied is the live object, but for the maps and lists that the apply leaves with no entry, which are empty.
	Emptied *unstructured.Unstructured
}

// An Extra is one field or list item that is not the applier's.
type Extra struct {
	Trail Trail
	// Path is spelled as the server's validation spells it: spec.ports[1].name.
	Path string
}

// Predict applies body to a copy of live, as manager, and leaves out the extras at the trails in without.
func Predict(live, body *unstructured.Unstructured, manager string, without ...Trail) Prediction {
	var root node
	for _, entry := range Entries(live) {
		if entry.Manager == manager && entry.Applied {
			root.ours = entry.Fields
		} else {
			root.others = append(root.others, entry.Fields)
		}
	}
	p := predictor{without: without}
	emptied := live.DeepCopy()
	merged := p.object(root, emptied.Object, body.DeepCopy().Object)
	extras := slices.DeleteFunc(p.extras, func(extra Extra) bool {
		return extra.Trail[0] == "f:metadata" || extra.Trail[0] == "f:status"
	})
	return Prediction{Object: &unstructured.Unstructured{Object: merged}, Extras: extras, Emptied: emptied}
}

// A node is one place in an object, with what each manager owns of it.
type node struct {
	Extra
	ours   Tree
	others []Tree
}

func (n node) child(key, path string) node {
	child := node{Extra: Extra{Trail: n.Trail.Child(key), Path: path}, ours: n.ours.Child(key)}
	for _, other := range n.others {
		if tree := other.Child(key); tree != nil {
			child.others = append(child.others, tree)
		}
	}
	return child
}

// parts returns the keys under which any manager owns a part of the node.
func (n node) parts() Tree {
	parts := maps.Collect(maps.All(n.ours))
	for _, other := range n.others {
		maps.Copy(parts, other)
	}
	delete(parts, itself)
	return parts
}

// filledIn are the structs that Go sends empty and the server fills in. In managedFields, they look like atomic values.
var filledIn = []string{"f:strategy", "f:updateStrategy"}

// isAtomic reports whether the node is owned, but only as one value.
func (n node) isAtomic() bool {
	owned := n.ours != nil || n.others != nil
	return owned && len(n.parts()) == 0 && !slices.Contains(filledIn, n.Trail.last())
}

// keptByOthers reports whether another manager keeps the node from being removed. To keep a
// list item, it must own the item itself, and not only a field that it has edited in it.
func (n node) keptByOthers() bool {
	isItem := n.Trail.endsAtItem()
	return slices.ContainsFunc(n.others, func(other Tree) bool { return !isItem || other.ownsItself() })
}

type predictor struct {
	without []Trail
	extras  []Extra
}

// value merges one field that the apply sends.
func (p *predictor) value(at node, have, want any) any {
	switch want := want.(type) {
	case map[string]any:
		if held, ok := have.(map[string]any); ok && !at.isAtomic() {
			return p.object(at, held, want)
		}
	case []any:
		if held, ok := have.([]any); ok && len(at.parts()) > 0 {
			return p.list(at, held, want)
		}
	}
	return want
}

func (p *predictor) object(at node, held, want map[string]any) map[string]any {
	for _, name := range slices.Sorted(maps.Keys(held)) {
		child := at.child("f:"+name, strings.TrimPrefix(at.Path+"."+name, "."))
		if sent, ok := want[name]; ok {
			want[name] = p.value(child, held[name], sent)
			if isEmpty(want[name]) && len(child.parts()) > 0 {
				held[name] = want[name] // See Prediction.Emptied.
			}
		} else if rest, stays := p.unsent(child, held[name]); stays {
			want[name] = rest
		}
	}
	return want
}

func isEmpty(value any) bool {
	entries, isMap := value.(map[string]any)
	items, isList := value.([]any)
	return (isMap || isList) && len(entries)+len(items) == 0
}

// unsent returns what is left of a field or item that the apply does not send.
func (p *predictor) unsent(at node, have any) (rest any, stays bool) {
	dropped := at.ours != nil && !at.keptByOthers()
	leftOut := slices.ContainsFunc(p.without, func(trail Trail) bool { return slices.Equal(trail, at.Trail) })
	if dropped || leftOut {
		return nil, false
	}
	if items, ok := have.([]any); ok && len(at.parts()) > 0 { // Each item is an extra of its own.
		items = p.list(at, items, nil)
		return items, len(items) > 0
	}
	before := len(p.extras)
	if held, ok := have.(map[string]any); ok && len(at.ours) > 0 {
		have = p.object(at, held, map[string]any{})
		if isEmpty(have) { // The server leaves a null, which unsets an optional struct.
			return nil, false
		}
	}
	p.extras = append(p.extras[:before], at.Extra)
	return have, true
}

// list keeps the order of want, and leaves others' items where they lie between ours.
func (p *predictor) list(at node, held, want []any) []any {
	heldKeys, wantKeys := keysOf(held, at.parts()), keysOf(want, at.parts())
	heldAt, wantAt := positions(heldKeys), positions(wantKeys)
	merged, next := []any{}, 0
	child := func(key string) node { return at.child(key, fmt.Sprintf("%s[%d]", at.Path, len(merged))) }
	sendUpTo := func(end int) {
		for ; next < end; next++ {
			item := want[next]
			if i, ok := heldAt[wantKeys[next]]; ok {
				item = p.value(child(wantKeys[next]), held[i], item)
			}
			merged = append(merged, item)
		}
	}
	// The items of want that are held already, in want's order. A held item that comes out of turn waits.
	turns := slices.DeleteFunc(slices.Clone(wantKeys), func(key string) bool {
		_, isHeld := heldAt[key]
		return !isHeld
	})
	for i, key := range heldKeys {
		position, sent := wantAt[key]
		switch {
		case !sent:
			if rest, stays := p.unsent(child(key), held[i]); stays {
				merged = append(merged, rest)
			}
		case len(turns) > 0 && key == turns[0]:
			sendUpTo(position + 1)
			turns = turns[1:]
		}
	}
	sendUpTo(len(want))
	return merged
}

// keysOf returns the key of each item among the owned keys, or "".
func keysOf(items []any, owned Tree) []string {
	keys := make([]string, len(items))
	for i, key := range PairKeys(items, owned.ItemKeys()) {
		entries, keyed := items[i].(map[string]any)
		switch {
		case !keyed:
			keys[i] = ValueKey(items[i])
		case key == nil:
		case entries["protocol"] != nil || key.values["protocol"] == nil || key.values["protocol"] == "TCP":
			// A port that leaves out its protocol has the default, TCP.
			keys[i] = key.Raw
		}
	}
	return keys
}

func positions(keys []string) map[string]int {
	at := make(map[string]int, len(keys))
	for i, key := range keys {
		at[key] = i
	}
	delete(at, "")
	return at
}
