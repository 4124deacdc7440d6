package fields

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	k8sjson "k8s.io/apimachinery/pkg/util/json"
)

// An ItemKey is the key of an owned list item.
type ItemKey struct {
	// Raw is the key in its Tree.
	Raw    string
	values map[string]any
}

// ItemKeys returns the keys of the list items under f, sorted.
func (f Tree) ItemKeys() []ItemKey {
	var keys []ItemKey
	for raw := range f {
		if key, ok := parseItemKey(raw); ok {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b ItemKey) int { return strings.Compare(a.Raw, b.Raw) })
	return keys
}

func parseItemKey(raw string) (key ItemKey, ok bool) {
	text, isItem := strings.CutPrefix(raw, "k:")
	if !isItem {
		return ItemKey{}, false
	}
	key.Raw = raw
	err := k8sjson.Unmarshal([]byte(text), &key.values)
	return key, err == nil && len(key.values) > 0
}

// ValueKey returns the key in a Tree of an item of a list that is a set of scalars.
func ValueKey(item any) string {
	text, _ := k8sjson.Marshal(item) // Decoded JSON always encodes.
	return "v:" + string(text)
}

// matches reports whether item has the key. If defaulted is set, item may leave
// part of it to the server, as a port does with its protocol.
func (k ItemKey) matches(item any, defaulted bool) bool {
	entries, _ := item.(map[string]any)
	for name, want := range k.values {
		if have, ok := entries[name]; ok && !EqualScalars(want, have) || !ok && !defaulted {
			return false
		}
	}
	return true
}

// String returns the key as it appears in a path: "[name=app]".
func (k ItemKey) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(k.values)) {
		parts = append(parts, fmt.Sprintf("%s=%v", name, k.values[name]))
	}
	return "[" + strings.Join(parts, ",") + "]"
}

// EqualScalars compares decoded JSON, in which a whole number may be an int64 or a float64.
func EqualScalars(a, b any) bool {
	switch value := a.(type) {
	case int64:
		return b == value || b == float64(value)
	case string:
		return a == b
	}
	return reflect.DeepEqual(a, b)
}

// PairKeys returns each item's key, or nil for an item that has none among keys. Items that
// spell theirs out choose first: port 53 with no protocol must not take the key of port 53 over UDP.
func PairKeys(items []any, keys []ItemKey) []*ItemKey {
	paired, used, index := make([]*ItemKey, len(items)), make([]bool, len(keys)), Index{Items: items}
	for _, defaulted := range []bool{false, true} {
		for k := range keys {
			if used[k] {
				continue
			}
			if i := index.find(&keys[k], defaulted, paired); i >= 0 {
				paired[i], used[k] = &keys[k], true
			}
		}
	}
	return paired
}

// An Index finds the items of a list by key, without a search through all of them for each.
type Index struct {
	Items []any
	// positions lists the items by their value of the field named by, as text.
	by        string
	positions map[string][]int
}

// Find returns the position of the item with key, or -1.
func (x *Index) Find(key *ItemKey) int { return x.find(key, false, nil) }

// find skips the items that have a key in taken.
func (x *Index) find(key *ItemKey, defaulted bool, taken []*ItemKey) int {
	fits := func(i int) bool { return (taken == nil || taken[i] == nil) && key.matches(x.Items[i], defaulted) }
	if len(x.Items) == 1 && fits(0) { // Most lists are no longer, and not worth an index.
		return 0
	}
	if _, indexed := key.values[x.by]; !indexed || x.positions == nil {
		x.by = slices.Min(slices.Collect(maps.Keys(key.values)))
		x.positions = make(map[string][]int, len(x.Items))
		for i, item := range x.Items {
			entries, _ := item.(map[string]any)
			value := fmt.Sprint(entries[x.by])
			x.positions[value] = append(x.positions[value], i)
		}
	}
	for _, value := range []any{key.values[x.by], nil} { // An item may leave this very field to the server.
		for _, i := range x.positions[fmt.Sprint(value)] {
			if fits(i) {
				return i
			}
		}
	}
	return -1
}
