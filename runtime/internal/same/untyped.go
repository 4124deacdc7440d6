package same

import (
	"reflect"
	"slices"
)

func equalFields(a, b map[string]any, ignored Mask) bool {
	unmatched := len(b)
	for field := range ignored {
		if _, ok := b[field]; ok && ignored.Hides(field) {
			unmatched--
		}
	}
	for field, x := range a {
		if ignored.Hides(field) {
			continue
		}
		if y, ok := b[field]; !ok || !equalJSON(x, y, ignored[field]) {
			return false
		}
		unmatched--
	}
	return unmatched == 0
}

// equalJSON is reflect.DeepEqual for decoded JSON, without its allocations.
func equalJSON(a, b any, ignored Mask) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && (a == nil) == (b == nil) && equalFields(a, b, ignored)
	case []any:
		b, ok := b.([]any)
		equalItems := func(x, y any) bool { return equalJSON(x, y, nil) }
		return ok && (a == nil) == (b == nil) && slices.EqualFunc(a, b, equalItems)
	case string, int64, float64, bool, nil:
		return a == b
	default:
		return reflect.DeepEqual(a, b)
	}
}
