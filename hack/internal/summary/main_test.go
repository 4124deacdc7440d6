package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryWayToFailIsCounted(t *testing.T) {
	for name, tc := range map[string]struct {
		tests, last, shown string
		passed             bool
	}{
		"all pass": {`func TestA(t *testing.T) { t.Log("hidden"); t.Run("b", func(*testing.T) {}) }`, "2 passed, 0 failed, 0 skipped", "ok ", true},
		"a skip":   {`func TestA(t *testing.T) { t.Skip("why") }`, "0 passed, 0 failed, 1 skipped", "why", true},
		"a failure": {
			`func TestA(t *testing.T) { t.Error("wrong") }; func TestB(t *testing.T) { t.Log("hidden") }`, "1 passed, 1 failed, 0 skipped", "wrong", false,
		},
		"a crash":       {`func TestA(t *testing.T) { go panic("boom"); select {} }`, "0 passed, 1 failed, 0 skipped", "boom", false},
		"a build error": {`func TestA(t *testing.T) { missing() }`, "0 passed, 1 failed, 0 skipped", "undefined: missing", false},
		"no test":       {`var _ testing.T`, "0 passed, 0 failed, 0 skipped", "no tests to run", false},
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "a_test.go")
			if err := os.WriteFile(file, []byte(`package a; import "testing"; `+tc.tests), 0o600); err != nil {
				t.Fatal(err)
			}
			events, _ := exec.CommandContext(t.Context(), "go", "test", "-json", "-timeout=1m", file).CombinedOutput()
			var out strings.Builder
			passed := summarize(bytes.NewReader(events), &out, false)
			if got := out.String(); passed != tc.passed || !strings.HasSuffix(got, "\n"+tc.last+"\n") || !strings.Contains(got, tc.shown) || strings.Contains(got, "hidden") {
				t.Errorf("passed is %t, and the output:\n%s", passed, got)
			}
		})
	}
}
