package main

import (
	"regexp"
	"testing"
)

func TestDemoShowsWhatItSays(t *testing.T) {
	out := script.Transcript(t)
	want := regexp.MustCompile(`(?s)team +registry.*builder +their-own,registry\n.*team +registry.*No resources found.*builder +their-own\n$`)
	if !want.MatchString(out) {
		t.Errorf("the output does not match %s:\n%s", want, out)
	}
}
