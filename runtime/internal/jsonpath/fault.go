package jsonpath

import (
	"fmt"
	"maps"
	"slices"
)

// A Depth says how far [AtFault] narrows.
type Depth bool

// The depths.
const (
	ToField Depth = true
	// ToListItem is for a merge, which fails in another way on an item that has lost its key.
	ToListItem Depth = false
)

// AtFault adds a path to err, which try returned for content.
// It narrows content to the smallest part on which try still fails.
func AtFault(content map[string]any, err error, limit Depth, try func(part map[string]any) error) error {
	path, value := "", any(content)
	// within returns an object that has only part, at path.
	within := func(part any) map[string]any { return part.(map[string]any) }
	for narrowed := true; narrowed; {
		narrowed = false
		if empty := emptied(value); empty == nil || try(within(empty)) != nil {
			break // It has no parts, or it is wrong whatever they are.
		}
		for _, c := range children(path, value) {
			outer := within
			inner := func(part any) map[string]any { return outer(c.alone(part)) }
			if partErr := try(inner(c.value)); partErr != nil {
				path, value, within, err = c.path, c.value, inner, partErr
				narrowed = limit == ToField || !c.item
				break
			}
		}
	}
	if path == "" {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// A child is a field of an object, or an item of a list.
type child struct {
	path, key string
	item      bool
	value     any
}

// alone returns the child's parent with value as its only child.
func (c child) alone(value any) any {
	if c.item {
		return []any{value}
	}
	return map[string]any{c.key: value}
}

func children(path string, parent any) (all []child) {
	switch parent := parent.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(parent)) {
			all = append(all, child{path: Child(path, key), key: key, value: parent[key]})
		}
	case []any:
		for i, item := range parent {
			all = append(all, child{path: fmt.Sprintf("%s[%d]", path, i), item: true, value: item})
		}
	}
	return all
}

// emptied returns an empty object for an object, an empty list for a list, and otherwise nil.
func emptied(value any) any {
	switch value.(type) {
	case map[string]any:
		return map[string]any{}
	case []any:
		return []any{}
	}
	return nil
}
