package main

import (
	"os"
	"slices"
	"strings"
	"testing"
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
	out := script.Transcript(t)
	if want := "Pods would restart in 3 workloads. 2 owners would be queued.\n"; !strings.Contains(out, want) {
		t.Errorf("the output lacks %q:\n%s", want, out)
	}
}
