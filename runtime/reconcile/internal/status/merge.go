package status

import (
	"maps"
	"reflect"
	"slices"
)

// Merge repeats on current the edit that led from before to after. Maps are merged
// by key and lists of conditions by type. Where both sides changed anything else,
// after wins. Nil stands for an absent value. No argument is changed.
func Merge(before, after, current any) any {
	switch {
	case reflect.DeepEqual(before, after):
		return current
	case reflect.DeepEqual(before, current):
		return after
	}
	if b, a, c, ok := all(asMap, before, after, current); ok {
		if merged := mergeMaps(b, a, c); len(merged) > 0 || after != nil {
			return merged
		}
	}
	if b, a, c, ok := all(asConditions, before, after, current); ok {
		if merged := mergeConditions(b, a, c); len(merged) > 0 || after != nil {
			return merged
		}
	}
	return after
}

// Patch returns the JSON merge patch that turns current into desired. It repeats
// what is unchanged, because a required field that is zero in Go looks unchanged
// although the server has never seen it.
func Patch(current, desired any) any {
	wanted, ok := desired.(map[string]any)
	if !ok {
		return desired
	}
	held, _ := current.(map[string]any)
	patch := make(map[string]any, len(wanted))
	for key := range held {
		patch[key] = nil
	}
	for key, value := range wanted {
		patch[key] = Patch(held[key], value)
	}
	return patch
}

func mergeMaps(before, after, current map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, current)
	for _, side := range []map[string]any{before, after} {
		for key := range side {
			if value := Merge(before[key], after[key], current[key]); value != nil {
				merged[key] = value
			} else {
				delete(merged, key)
			}
		}
	}
	return merged
}

// conditions is a list whose entries each have a different type.
type conditions struct {
	types  []string
	byType map[string]any
}

// mergeConditions takes each condition whole, since its fields only make sense together.
func mergeConditions(before, after, current conditions) []any {
	types := slices.Clone(current.types)
	for _, name := range after.types {
		if current.byType[name] == nil {
			types = append(types, name)
		}
	}
	merged := []any{}
	for _, name := range types {
		condition := after.byType[name]
		if reflect.DeepEqual(before.byType[name], condition) {
			condition = current.byType[name]
		}
		if condition != nil {
			merged = append(merged, condition)
		}
	}
	return merged
}

// all converts three values, and reports whether each has the shape.
func all[S any](as func(any) (S, bool), before, after, current any) (b, a, c S, ok bool) {
	b, okBefore := as(before)
	a, okAfter := as(after)
	c, okCurrent := as(current)
	return b, a, c, okBefore && okAfter && okCurrent
}

func asMap(value any) (map[string]any, bool) {
	fields, ok := value.(map[string]any)
	return fields, ok || value == nil
}

func asConditions(value any) (conditions, bool) {
	items, ok := value.([]any)
	list := conditions{byType: map[string]any{}}
	for _, item := range items {
		fields, _ := item.(map[string]any)
		name, _ := fields["type"].(string)
		if name == "" || fields["status"] == nil || list.byType[name] != nil {
			return conditions{}, false
		}
		list.types = append(list.types, name)
		list.byType[name] = item
	}
	return list, ok || value == nil
}
