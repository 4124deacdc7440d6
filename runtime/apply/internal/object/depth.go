package object

import (
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

// MaxDepth is how deeply an object may nest.
const MaxDepth = same.MaxDepth

// ErrTooDeep is the refusal of an object that nests more deeply.
var ErrTooDeep = same.ErrTooDeep

// CheckDepth returns [ErrTooDeep] or nil for decoded JSON.
func CheckDepth(value any) error {
	if deeperThan(MaxDepth, value) {
		return ErrTooDeep
	}
	return nil
}

func deeperThan(levels int, value any) bool {
	if levels < 0 {
		return true
	}
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return deeperThan(levels-1, item) })
	case map[string]any:
		for _, field := range value {
			if deeperThan(levels-1, field) {
				return true
			}
		}
	}
	return false
}
