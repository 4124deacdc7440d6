package object_test

import (
	"fmt"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

func TestPhases(t *testing.T) {
	for given, want := range map[string]struct {
		shortest, pass, teardown string
		conditional              bool
	}{
		"PostSync,PreSync":       {"PreSync,PostSync", "[PreSync PostSync]", "[]", false},
		"PreUpgrade,PreInstall":  {"PreSync", "[PreSync]", "[]", false},
		"PreSync,PreInstall":     {"PreSync", "[PreSync]", "[]", false},
		"PostInstall,PreDelete":  {"PreDelete,PostInstall", "[PostSync]", "[PreDelete]", true},
		"Test,PreRollback":       {"Test,PreRollback", "[]", "[]", false},
		"PreSync,Skip,PreDelete": {"Skip", "[]", "[]", false},
	} {
		policy, err := object.ParsePolicy(map[string]string{wellknown.HookAnnotation: given})
		p := policy.Phases
		if err != nil || p.String() != want.shortest || fmt.Sprint([]object.Phase(p.Running(false))) != want.pass ||
			fmt.Sprint([]object.Phase(p.Running(true))) != want.teardown || p.Conditional() != want.conditional {
			t.Errorf("%s: got %s, %s, %s, %t, %v; want %+v", given, p, p.Running(false), p.Running(true), p.Conditional(), err, want)
		}
	}
}
