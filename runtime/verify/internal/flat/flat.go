// Package flat compares JSON documents field by field.
package flat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// A Field is a leaf of an object, such as the path spec.ports[0].port of "Service web".
type Field struct{ Object, Path string }

func (f Field) String() string {
	if f.Object == "" {
		return f.Path
	}
	return f.Path + " of " + f.Object
}

// Fields holds the values of leaves, as JSON. A null, an empty list and an empty map are no leaves.
type Fields map[Field]string

// Of returns the leaves of one document.
func Of(content map[string]any) Fields {
	fields := Fields{}
	fields.Add("", content)
	return fields
}

// Add adds the leaves of an object.
func (f Fields) Add(object string, content map[string]any) { f.add(Field{Object: object}, content) }

func (f Fields) add(at Field, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for name, child := range value {
			f.add(Field{at.Object, jsonpath.Child(at.Path, name)}, child)
		}
	case []any:
		for i, item := range value {
			f.add(Field{at.Object, fmt.Sprintf("%s[%d]", at.Path, i)}, item)
		}
	default:
		encoded, _ := json.Marshal(value) // Decoded JSON always encodes.
		f[at] = string(encoded)
	}
}

// Diff returns the fields that only one of a and b has, or whose values differ, in order.
func Diff(a, b Fields) []Field {
	var differing []Field
	for field, value := range a {
		if b[field] != value {
			differing = append(differing, field)
		}
	}
	for field := range b {
		if _, both := a[field]; !both {
			differing = append(differing, field)
		}
	}
	return sorted(differing)
}

// Beyond returns the fields in which got differs from want by more than chance. twin came about in the
// same way as want, so a value that differs between those two is random, such as a password or an address.
// got may have any value there, but fields that share a random value in both must share it in got too.
func Beyond(got, want, twin Fields) []Field {
	isRandom := func(field Field) bool { return want[field] != twin[field] }
	differing := slices.DeleteFunc(Diff(got, want), func(field Field) bool {
		return isRandom(field) && (got[field] != "" || twin[field] == "")
	})
	shared := map[[2]string]string{}
	for _, field := range sorted(slices.Collect(maps.Keys(want))) {
		if !isRandom(field) || twin[field] == "" || got[field] == "" {
			continue
		}
		values := [2]string{want[field], twin[field]}
		if first, seen := shared[values]; seen && first != got[field] {
			differing = append(differing, field)
		}
		shared[values] = got[field]
	}
	return differing
}

func sorted(fields []Field) []Field {
	slices.SortFunc(fields, func(a, b Field) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Path, b.Path))
	})
	return fields
}
