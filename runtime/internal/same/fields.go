package same

import (
	"reflect"
	"strings"
	"time"
	"unsafe"
)

// A field is one of a struct, or of a struct that is nested in it.
type field struct {
	place
	goType  reflect.Type
	ignored Mask
}

// A place is where a field lies in the outermost struct.
type place struct {
	offset uintptr
	// word is the offset of a word that is zero only if the field is. It is negative if there is none.
	word int
}

// unset spares a call for most fields of an API object, which are empty strings and nil pointers.
func (at place) unset(in unsafe.Pointer) bool {
	return at.word >= 0 && *(*uintptr)(unsafe.Add(in, at.word)) == 0
}

// flatten returns the fields of a struct at offset, apart from those whose JSON names are masked.
func flatten(t reflect.Type, offset uintptr, ignored Mask) (fields []field) {
	for member := range t.Fields() {
		name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		f := field{place{offset + member.Offset, -1}, member.Type, ignored[name]}
		if name == "" && member.Anonymous {
			f.ignored = ignored
		}
		switch kind := f.goType.Kind(); {
		case f.goType.Size() == 0 || ignored.Hides(name):
			continue
		case kind == reflect.Struct && f.goType != reflect.TypeFor[time.Time]():
			fields = append(fields, flatten(f.goType, f.offset, f.ignored)...)
			continue
		case kind == reflect.String:
			f.word = int(f.offset + unsafe.Sizeof(uintptr(0))) // Its length.
		case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map || kind == reflect.Interface:
			f.word = int(f.offset)
		}
		fields = append(fields, f)
	}
	return fields
}
