package chart

import (
	"maps"
	"math"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

var sprigFuncs = sprig.GenericFuncMap()

// steadyFuncs replaces the functions that would give another result after a
// restart, and those with which one number in the values could use up the memory.
// spend is told of each result's size before that is made.
func steadyFuncs(now time.Time, spend func(bytes int) error) template.FuncMap {
	afford := func(count, each float64) error { return spend(int(min(math.Abs(count)*each, math.MaxInt32))) }
	const bytesPerNumber = 256 // So a list is refused if no loop could finish it.
	indenting := func(name string) func(int, string) (string, error) {
		return func(spaces int, text string) (string, error) {
			if err := afford(float64(spaces), float64(1+strings.Count(text, "\n"))); err != nil {
				return "", err
			}
			return sprigFuncs[name].(func(int, string) string)(spaces, text), nil
		}
	}
	untilStep := func(start, stop, step int) ([]int, error) {
		if err := afford((float64(stop)-float64(start))/max(1, math.Abs(float64(step))), bytesPerNumber); err != nil {
			return nil, err
		}
		return sprigFuncs["untilStep"].(func(int, int, int) []int)(start, stop, step), nil
	}
	return template.FuncMap{
		"now": func() time.Time { return now },
		"keys": func(dicts ...map[string]any) []string {
			keys := []string{}
			for _, dict := range dicts {
				keys = append(keys, slices.Sorted(maps.Keys(dict))...)
			}
			return keys
		},
		"values": func(dict map[string]any) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(dict)) {
				values = append(values, dict[key])
			}
			return values
		},
		"indent":    indenting("indent"),
		"nindent":   indenting("nindent"),
		"untilStep": untilStep,
		"until": func(count int) ([]int, error) {
			if count < 0 {
				return untilStep(0, count, -1)
			}
			return untilStep(0, count, 1)
		},
		"seq": func(bounds ...int) (string, error) {
			span := 0.0
			if len(bounds) == 1 {
				span = float64(bounds[0])
			} else if len(bounds) > 1 {
				span = float64(bounds[len(bounds)-1]) - float64(bounds[0])
			}
			if err := afford(span, bytesPerNumber); err != nil {
				return "", err
			}
			return sprigFuncs["seq"].(func(...int) string)(bounds...), nil
		},
		"repeat": func(count int, text string) (string, error) {
			if err := afford(float64(count), float64(len(text))); err != nil {
				return "", err
			}
			return strings.Repeat(text, count), nil
		},
	}
}
