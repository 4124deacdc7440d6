package source

import (
	"cmp"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// Indirect follows aliases and pointers.
func Indirect(t types.Type) types.Type {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		return Indirect(pointer.Elem())
	}
	return types.Unalias(t)
}

// JSONFields returns the fields of a struct, and of the structs that it inlines, by their keys in JSON.
func JSONFields(t types.Type) map[string]*types.Var {
	fields := map[string]*types.Var{}
	for inlined, next := []types.Type{t}, 0; next < len(inlined); next++ {
		structure, ok := inlined[next].Underlying().(*types.Struct)
		if !ok {
			continue
		}
		for i := range structure.NumFields() {
			field, tag := structure.Field(i), reflect.StructTag(structure.Tag(i)).Get("json")
			name, _, _ := strings.Cut(tag, ",")
			key := cmp.Or(name, field.Name())
			switch {
			case tag == "-":
			case field.Embedded() && name == "":
				if embedded := Indirect(field.Type()); !slices.Contains(inlined, embedded) {
					inlined = append(inlined, embedded)
				}
			case field.Exported() && fields[key] == nil: // An outer field hides an inlined field.
				fields[key] = field
			}
		}
	}
	return fields
}

// Element returns the type of a list's items or of a map's values. For any other type, the result is invalid.
func Element(t types.Type) types.Type {
	if container, ok := t.Underlying().(interface{ Elem() types.Type }); ok {
		return Indirect(container.Elem())
	}
	return types.Typ[types.Invalid]
}
