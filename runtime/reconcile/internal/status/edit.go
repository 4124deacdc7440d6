package status

import (
	"fmt"
	"hash/maphash"
	"slices"
)

var seed = maphash.MakeSeed()

// An Edit is the fields that a write changed and the values that it gave them, as
// hashes. As in [Merge], a condition is one field, and so is any other list.
type Edit []field

// A field's value is 0 if it is absent.
type field struct{ path, value uint64 }

// EditOf returns the edit that leads from before to after, which are decoded JSON.
func EditOf(before, after any) Edit {
	var edit Edit
	was := fieldsOf(before)
	for path, value := range fieldsOf(after) {
		if was[path] != value {
			edit = append(edit, field{path, value})
		}
		delete(was, path)
	}
	for path := range was {
		edit = append(edit, field{path: path})
	}
	return edit
}

// HoldsIn reports whether each field of the edit still has its value in current.
func (e Edit) HoldsIn(current any) bool {
	is := fieldsOf(current)
	return !slices.ContainsFunc(e, func(f field) bool { return is[f.path] != f.value })
}

func fieldsOf(value any) map[uint64]uint64 {
	fields := map[uint64]uint64{}
	add := func(path string, value any) {
		fields[maphash.String(seed, path)] = maphash.String(seed, fmt.Sprint(value))
	}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		if members, ok := asMap(value); ok {
			for key, member := range members {
				walk(path+"\x00"+key, member)
			}
		} else if list, ok := asConditions(value); ok {
			for name, condition := range list.byType {
				add(path+"\x00"+name, condition)
			}
		} else {
			add(path, value)
		}
	}
	walk("", value)
	return fields
}
