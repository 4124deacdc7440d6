package memo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// runs reports whether Do called the step, and fails unless it gave the step's result.
func runs(t *testing.T, c *Cache, input string) (ran bool) {
	t.Helper()
	got, err := Do(c, input, func() (string, error) {
		ran = true
		return strings.ToUpper(input), nil
	})
	if want := strings.ToUpper(input); got != want || err != nil {
		t.Fatalf("got %q and %v, want %q", got, err, want)
	}
	return ran
}

func TestResultIsKeptForItsInputAndExecutable(t *testing.T) {
	t.Setenv(Variable, t.TempDir())
	runs(t, Open(), "a")
	if runs(t, Open(), "a") {
		t.Error("the result was not kept")
	}
	if !runs(t, Open(), "b") {
		t.Error("the step did not run for another input")
	}
	upgraded := Open()
	upgraded.executable = []byte("another build")
	if !runs(t, upgraded, "a") {
		t.Error("the step did not run for another executable")
	}
}

func TestFailureIsNotKept(t *testing.T) {
	t.Setenv(Variable, t.TempDir())
	failure := errors.New("failed")
	if _, err := Do(Open(), "a", func() (string, error) { return "half", failure }); !errors.Is(err, failure) {
		t.Fatalf("got the error %v", err)
	}
	runs(t, Open(), "a")
}

func TestDamagedCacheOnlyCostsTime(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(Variable, dir)
	runs(t, Open(), "abc")
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(path, []byte(strings.ReplaceAll(string(content), "ABC", "XYZ")), 0o600))
	})
	if err != nil {
		t.Fatal(err)
	}
	if !runs(t, Open(), "abc") {
		t.Error("the step did not run")
	}
}

func TestNothingIsKeptWithoutAFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, value := range []string{"off", "relative", filepath.Join(os.DevNull, "cache")} {
		t.Setenv(Variable, value)
		runs(t, Open(), "a")
		if !runs(t, Open(), "a") {
			t.Errorf("%s: the result was kept", value)
		}
	}
}
