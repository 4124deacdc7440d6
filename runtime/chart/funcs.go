package chart

import (
	"maps"
	"slices"
	"text/template"
	"time"
	_ "time/tzdata" // An operator's image has no zones, and dateInZone would silently give UTC.

	"github.com/Masterminds/sprig/v3"
)

// changedByHelm are the functions of Sprig's that Helm removes or replaces.
var changedByHelm = []string{
	"env", "expandenv", "getHostByName", "fail", "toJson", "mustToJson", "fromJson",
}

// steadyFuncs returns the functions that Helm takes from Sprig. Those that
// would give another result after a restart are replaced.
func steadyFuncs(now time.Time) template.FuncMap {
	funcs := sprig.TxtFuncMap()
	for _, name := range changedByHelm {
		delete(funcs, name)
	}
	funcs["now"] = func() time.Time { return now }
	funcs["keys"] = func(dicts ...map[string]any) []string {
		keys := []string{}
		for _, dict := range dicts {
			keys = append(keys, slices.Sorted(maps.Keys(dict))...)
		}
		return keys
	}
	funcs["values"] = func(dict map[string]any) []any {
		values := []any{}
		for _, key := range slices.Sorted(maps.Keys(dict)) {
			values = append(values, dict[key])
		}
		return values
	}
	return funcs
}
