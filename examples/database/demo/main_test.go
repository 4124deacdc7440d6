package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// The demo runs its own executable for the plan.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "plan") {
		main()
	}
	m.Run()
}

// The script checks what kubectl shows. That leaves the plan.
func TestDemoPlansAPacedUpgrade(t *testing.T) {
	t.Chdir("../../..")
	var out strings.Builder
	if err := script.Play(t.Context(), reconciletest.Start(t, script.Cluster), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, want := range []string{"Pods would restart in 3 workloads. 2 owners would be queued.\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the output lacks %q:\n%s", want, &out)
		}
	}
}
