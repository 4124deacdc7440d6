package decide_test

import (
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

func TestReloadedFor(t *testing.T) {
	input := func(name string, sum byte) decide.InputState {
		return decide.InputState{ID: object.ID{Kind: "Secret", Name: name}, Sum: object.DataSum{sum}}
	}
	owner := func(sum byte) []decide.InputState {
		state := input("a", sum)
		state.Key = "key"
		return []decide.InputState{state}
	}
	keyed := func(sum string) string { return "Owner/a=" + object.Hash("key", sum+"00000000000000")[:16] + ";" }
	const listed = "Secret/a=0100000000000000;Secret/b=;"
	for name, test := range map[string]struct {
		states        []decide.InputState
		before, after string
		restarts      bool
	}{
		"reloading is turned on":     {[]decide.InputState{input("a", 1), input("b", 0)}, "", listed, false},
		"nothing changes":            {[]decide.InputState{input("a", 1), input("b", 0)}, listed, listed, false},
		"data changes":               {[]decide.InputState{input("a", 2), input("b", 0)}, listed, "Secret/a=0200000000000000;Secret/b=;", true},
		"a missing input appears":    {[]decide.InputState{input("a", 1), input("b", 3)}, listed, "Secret/a=0100000000000000;Secret/b=0300000000000000;", true},
		"the owner gets a key":       {owner(1), listed, keyed("01"), false},
		"it has changed meanwhile":   {owner(2), listed, keyed("02"), true},
		"the owner changes":          {owner(2), keyed("01"), keyed("02"), true},
		"an input goes":              {[]decide.InputState{input("a", 0), input("b", 0)}, listed, listed, false},
		"the template names another": {[]decide.InputState{input("c", 4)}, listed, "Secret/c=0400000000000000;", false},
	} {
		inputs, reloaded := decide.ReloadedFor(test.states, test.before, "earlier")
		if inputs != test.after || (reloaded != "earlier") != test.restarts {
			t.Errorf("%s: got %q and %q; want %q, and a restart to be %t", name, inputs, reloaded, test.after, test.restarts)
		}
	}
}
