// Package methods finds the optional methods of a user's type, and tells one that
// was left out from one that was written wrongly. Both compile.
package methods

import (
	"errors"
	"fmt"
	"reflect"
)

// Optional returns value as the interface I, if it implements it. If it does not,
// but has a method with the name of one that I adds to Base, the error says what is wrong.
func Optional[I, Base any](value Base) (implementation I, ok bool, err error) {
	if implementation, ok = any(value).(I); ok || any(value) == nil {
		return implementation, ok, nil
	}
	var faults []error
	attempted := false
	have := reflect.ValueOf(value)
	for want := range reflect.TypeFor[I]().Methods() {
		if _, inBase := reflect.TypeFor[Base]().MethodByName(want.Name); !inBase {
			present, fault := check(have, want)
			attempted = attempted || present
			faults = append(faults, fault)
		}
	}
	if !attempted {
		return implementation, false, nil
	}
	return implementation, false, fmt.Errorf("%T is not a %s: %w", value, reflect.TypeFor[I]().Name(), errors.Join(faults...))
}

// check reports whether have, or a pointer to it, has a method with want's name, and what is wrong with that.
func check(have reflect.Value, want reflect.Method) (present bool, fault error) {
	method := have.MethodByName(want.Name)
	_, onPointer := reflect.PointerTo(have.Type()).MethodByName(want.Name)
	switch {
	case method.IsValid() && method.Type() == want.Type:
		return true, nil
	case method.IsValid():
		return true, fmt.Errorf("its method %s is %s, and must be %s", want.Name, method.Type(), want.Type)
	case onPointer:
		return true, fmt.Errorf("its method %s has a pointer receiver: pass a pointer", want.Name)
	}
	return false, fmt.Errorf("it lacks the method %s, a %s", want.Name, want.Type)
}
