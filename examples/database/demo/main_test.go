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

// The script checks what kubectl shows. That leaves the plan and the data.
func TestDemoPlansAPacedUpgradeAndKeepsItsData(t *testing.T) {
	t.Chdir("..")
	out := script.Transcript(t)
	if want := "3 to change, 1 unchanged, 0 waiting, 0 failed. Pods would restart in 3 workloads. 2 owners would be queued.\n"; !strings.Contains(out, want) {
		t.Errorf("the output lacks %q:\n%s", want, out)
	}
	if want := "GET cart:1\napples\n"; strings.Count(out, want) != 2 {
		t.Errorf("the output lacks %q, after the failover and after the upgrade:\n%s", want, out)
	}
}
