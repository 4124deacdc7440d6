// Package methods finds the optional methods of a user's type, and tells one that
// was left out from one that was written wrongly. Both compile.
package methods

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A Lookup passes to found the methods of t that may be optional ones, as [reflect.Type.MethodByName] returns them.
type Lookup func(t reflect.Type, found func(reflect.Method, bool))

// All is the Lookup of a caller that has no names. It makes the linker keep every exported
// method in the program, which looking up constant names does not.
func All(t reflect.Type, found func(reflect.Method, bool)) {
	for method := range t.Methods() {
		found(method, true)
	}
}

// signatures returns the type of each method by its name, without the receiver.
func (l Lookup) signatures(t reflect.Type) map[string]reflect.Type {
	byName := map[string]reflect.Type{}
	l(t, func(method reflect.Method, ok bool) {
		switch f := method.Type; {
		case !ok:
		case t.Kind() == reflect.Interface:
			byName[method.Name] = f
		default:
			byName[method.Name] = reflect.FuncOf(slices.Collect(f.Ins())[1:], slices.Collect(f.Outs()), f.IsVariadic())
		}
	})
	return byName
}

// Optional returns value as the interface I, if it implements it. If it does not,
// but has a method with the name of one that I adds to Base, the error says what is wrong.
func Optional[I, Base any](value Base, lookup Lookup) (implementation I, ok bool, err error) {
	if implementation, ok = any(value).(I); ok || any(value) == nil {
		return implementation, ok, nil
	}
	wanted, inBase := lookup.signatures(reflect.TypeFor[I]()), lookup.signatures(reflect.TypeFor[Base]())
	have := lookup.signatures(reflect.TypeOf(value))
	onPointer := lookup.signatures(reflect.PointerTo(reflect.TypeOf(value)))
	var faults []error
	attempted := false
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if inBase[name] == nil {
			attempted = attempted || have[name] != nil || onPointer[name] != nil
			faults = append(faults, check(name, wanted[name], have[name], onPointer[name]))
		}
	}
	if !attempted {
		return implementation, false, nil
	}
	err = fmt.Errorf("%T is not a %s: %w", value, reflect.TypeFor[I]().Name(), errors.Join(faults...))
	return implementation, false, err
}

// check says what is wrong with a method, given its signature on a type and on a pointer to that. Either may be nil.
func check(name string, want, have, onPointer reflect.Type) error {
	switch {
	case have == want:
		return nil
	case have != nil:
		return fmt.Errorf("its method %s is %s, and must be %s", name, spell(have), spell(want))
	case onPointer != nil:
		return fmt.Errorf("its method %s has a pointer receiver: pass a pointer", name)
	}
	return fmt.Errorf("it lacks the method %s, a %s", name, spell(want))
}

// spell returns a signature as its author writes it. reflect knows no aliases, and would name an internal package.
func spell(signature reflect.Type) string {
	return strings.ReplaceAll(signature.String(), "[]action.Action", "[]operator.Action")
}
