package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestDemoShowsWhatItSays(t *testing.T) {
	var out strings.Builder
	if err := script.Play(t.Context(), reconciletest.Start(t, script.Cluster), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	want := regexp.MustCompile(`(?s)team +registry.*builder +their-own,registry\n.*team +registry.*No resources found.*builder +their-own\n$`)
	if !want.MatchString(out.String()) {
		t.Errorf("the output does not match %s:\n%s", want, &out)
	}
}
