package inherit

import (
	"math"
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/scalars"
)

// Integers are the paths of the values that templates get as integers. Helm makes an integer of a number
// from --set, and a float of a number from a file, and templates print 10485760 as 1.048576e+07 if it is a
// float. Helm does not store which it was, so only its manifest can tell.
type Integers []string

// WholeNumbers returns the paths of the values that may have been integers, in order.
func WholeNumbers(values map[string]any) (paths Integers) {
	scalars.Replace(values, func(path string, value any) any {
		if isWhole(value) {
			paths = append(paths, path)
		}
		return value
	})
	slices.Sort(paths)
	return paths
}

func isWhole(value any) bool {
	number, ok := value.(float64)
	return ok && number == math.Trunc(number) && math.Abs(number) < math.MaxInt64
}

// Restore turns the whole numbers at the paths into integers.
func (paths Integers) Restore(values map[string]any) {
	if len(paths) == 0 {
		return
	}
	scalars.Replace(values, func(path string, value any) any {
		if isWhole(value) && slices.Contains(paths, path) {
			return int64(value.(float64))
		}
		return value
	})
}

// Toggled returns a copy that has path if paths lacks it, and otherwise lacks it.
func (paths Integers) Toggled(path string) Integers {
	if at := slices.Index(paths, path); at >= 0 {
		return slices.Delete(slices.Clone(paths), at, at+1)
	}
	return append(slices.Clone(paths), path)
}
