package merge

import (
	"fmt"
	"slices"

	validation "k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// A site is one occurrence of a field: its key, and the maps that hold it in
// the current and the desired object.
type site struct {
	current, desired map[string]any
	key              string
	path             *validation.Path
}

// walk calls visit at each site of steps. A map that desired lacks is added only
// if visit puts something in it.
func walk(current, desired map[string]any, path *validation.Path, steps jsonpath.Path, visit func(site) error) error {
	here := site{current: current, desired: desired, key: steps[0].Field, path: path.Child(steps[0].Field)}
	switch {
	case len(steps) == 1:
		return visit(here)
	case steps[1] == jsonpath.EachItem:
		return walkItems(here, steps[2:], visit)
	}
	from, into, err := values[map[string]any](here, "an object")
	if err != nil {
		return err
	}
	if into == nil {
		into = map[string]any{}
	}
	if err := walk(from, into, here.path, steps[1:], visit); err != nil {
		return err
	}
	if len(into) > 0 {
		desired[here.key] = into
	}
	return nil
}

func walkItems(list site, steps jsonpath.Path, visit func(site) error) error {
	from, into, err := items(list)
	if err != nil {
		return err
	}
	for i, item := range into {
		if err := walk(named(from, item), item, list.path.Index(i), steps, visit); err != nil {
			return err
		}
	}
	return nil
}

// named returns the item of list that has the name of like, or nil.
func named(list []map[string]any, like map[string]any) map[string]any {
	name := func(item map[string]any) string {
		name, _ := item["name"].(string)
		return name
	}
	if i := slices.IndexFunc(list, func(item map[string]any) bool { return name(item) == name(like) }); i >= 0 {
		return list[i]
	}
	return nil
}

// values returns both sides of s as T, and the zero T for a side that is unset.
func values[T any](s site, description string) (current, desired T, err error) {
	current, ok := s.current[s.key].(T)
	if !ok && s.current[s.key] != nil {
		return current, desired, fmt.Errorf("current object: %s must be %s", s.path, description)
	}
	desired, ok = s.desired[s.key].(T)
	if !ok && s.desired[s.key] != nil {
		return current, desired, fmt.Errorf("%s must be %s", s.path, description)
	}
	return current, desired, nil
}

// items returns both sides of s as lists of objects.
func items(s site) (current, desired []map[string]any, err error) {
	from, into, err := values[[]any](s, "a list")
	if err != nil {
		return nil, nil, err
	}
	current, err = objects(from, s.path)
	if err != nil {
		return nil, nil, fmt.Errorf("current object: %w", err)
	}
	desired, err = objects(into, s.path)
	return current, desired, err
}

func objects(list []any, path *validation.Path) ([]map[string]any, error) {
	objects := make([]map[string]any, len(list))
	for i, item := range list {
		object, ok := item.(map[string]any)
		if !ok || object == nil {
			return nil, fmt.Errorf("%s must be an object", path.Index(i))
		}
		objects[i] = object
	}
	return objects, nil
}
