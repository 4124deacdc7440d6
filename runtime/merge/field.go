package merge

import (
	"reflect"
	"slices"
)

// newline is the base64 placeholder that manifests use for a caBundle to be injected.
const newline = "Cg=="

// visit calls fn at each site of f, if f's rule holds for desired.
func (f field) visit(current, desired map[string]any, fn func(site) error) error {
	if f.when != nil && !f.when(desired) {
		return nil
	}
	return walk(current, desired, nil, f.path, fn)
}

// unset reports whether value leaves the field to the cluster. A zero number is
// a choice: replicas: 0 stops a workload.
func (f field) unset(value any) bool {
	return value == nil || value == "" || f.holder == injected && value == newline
}

// carry copies into desired what the field's holder has put in current.
func (f field) carry(s site) error {
	switch {
	case f.holder == shared:
		return union(s, by("name"))
	case f.unset(s.current[s.key]):
	case f.holder == allocated, f.holder == controlled, f.unset(s.desired[s.key]):
		s.desired[s.key] = s.current[s.key]
	}
	return nil
}

// union merges two lists by identity. It keeps current's order, so that merging
// again changes nothing, and takes desired's version of an item that both have.
func union(s site, identity func(item any) any) error {
	all, desired, err := values[[]any](s, "a list")
	if err != nil || len(all) == 0 {
		return err
	}
	for _, item := range desired {
		same := func(other any) bool { return reflect.DeepEqual(identity(other), identity(item)) }
		if i := slices.IndexFunc(all, same); i >= 0 {
			all[i] = item
		} else {
			all = append(all, item)
		}
	}
	s.desired[s.key] = all
	return nil
}

func by(key string) func(item any) any {
	return func(item any) any {
		fields, _ := item.(map[string]any)
		return fields[key]
	}
}
