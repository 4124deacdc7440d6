package drift

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
)

// An itemKey is the key of an owned list item.
type itemKey struct {
	raw    string
	fields map[string]any
}

func (f Fields) itemKeys() []itemKey {
	var keys []itemKey
	for _, raw := range slices.Sorted(maps.Keys(f)) {
		key := itemKey{raw: raw}
		if text, ok := strings.CutPrefix(raw, "k:"); ok && json.Unmarshal([]byte(text), &key.fields) == nil && len(key.fields) > 0 {
			keys = append(keys, key)
		}
	}
	return keys
}

// matches reports whether item has the key. If defaulted is set, item may leave
// part of it to the server, as a port does with its protocol.
func (k itemKey) matches(item any, defaulted bool) bool {
	fields, _ := item.(map[string]any)
	for name, want := range k.fields {
		if have, ok := fields[name]; ok && !equalScalars(want, have) || !ok && !defaulted {
			return false
		}
	}
	return true
}

func (k itemKey) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(k.fields)) {
		parts = append(parts, fmt.Sprintf("%s=%v", name, k.fields[name]))
	}
	return "[" + strings.Join(parts, ",") + "]"
}

// pairKeys finds each item's key. Items that spell theirs out choose first: port 53
// with no protocol must not take the key of port 53 over UDP.
func pairKeys(items []any, keys []itemKey) []*itemKey {
	paired, used, index := make([]*itemKey, len(items)), make([]bool, len(keys)), itemIndex{items: items}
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

// An itemIndex finds the items of a list by key, without a search through all of them for each.
type itemIndex struct {
	items []any
	// positions lists the items by their value of field, as text.
	field     string
	positions map[string][]int
}

// find returns the position of an item that matches key, and has none in taken, or -1.
func (x *itemIndex) find(key *itemKey, defaulted bool, taken []*itemKey) int {
	if _, indexed := key.fields[x.field]; !indexed || x.positions == nil {
		x.field, x.positions = slices.Min(slices.Collect(maps.Keys(key.fields))), make(map[string][]int, len(x.items))
		for i, item := range x.items {
			fields, _ := item.(map[string]any)
			value := fmt.Sprint(fields[x.field])
			x.positions[value] = append(x.positions[value], i)
		}
	}
	for _, value := range []any{key.fields[x.field], nil} { // An item may leave this very field to the server.
		for _, i := range x.positions[fmt.Sprint(value)] {
			if (taken == nil || taken[i] == nil) && key.matches(x.items[i], defaulted) {
				return i
			}
		}
	}
	return -1
}
