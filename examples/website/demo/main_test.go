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
func TestDemoPlansTheNextBuild(t *testing.T) {
	t.Chdir("../../..")
	out := script.Transcript(t)
	for _, want := range []string{"Pods would restart in:\n  Deployment default/blog\n", "- delete Ingress default/blog\n"} {
		if !strings.Contains(out, want) {
			t.Errorf("the output lacks %q:\n%s", want, out)
		}
	}
}
