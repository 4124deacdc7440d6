package disk_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
)

func setUp(t *testing.T) (dir string, changes []disk.Change) {
	t.Helper()
	dir = t.TempDir()
	old := []byte("old")
	if err := os.CopyFS(dir, fstest.MapFS{"kept": {Data: old}, "replaced": {Data: old}, "stale/deep/removed": {Data: old}}); err != nil {
		t.Fatal(err)
	}
	return dir, []disk.Change{
		{Path: filepath.Join(dir, "fresh/deep/created"), New: []byte("new")},
		{Path: filepath.Join(dir, "replaced"), Old: old, New: []byte("new")},
		{Path: filepath.Join(dir, "stale/deep/removed"), Old: old},
	}
}

// list returns each folder as "path/" and each file as "path=content".
func list(t *testing.T, dir string) []string {
	t.Helper()
	var entries []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			entries = append(entries, path+"/")
			return err
		}
		content, err := fs.ReadFile(os.DirFS(dir), path)
		entries = append(entries, path+"="+string(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

func TestApplyLeavesOnlyTheWantedFiles(t *testing.T) {
	dir, changes := setUp(t)
	if err := disk.Apply(changes); err != nil {
		t.Fatal(err)
	}
	want := []string{"./", "fresh/", "fresh/deep/", "fresh/deep/created=new", "kept=old", "replaced=new"}
	if diff := cmp.Diff(want, list(t, dir)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAFailureAtAnyPointChangesNothing(t *testing.T) {
	for name, failing := range map[string]disk.Change{
		"a file where a folder must be": {Path: "kept/file", New: []byte("new")},
		"a folder where a file must be": {Path: "stale/deep", New: []byte("new")},
		"a file that has vanished":      {Path: "vanished", Old: []byte("old"), New: []byte("new")},
	} {
		t.Run(name, func(t *testing.T) {
			dir, changes := setUp(t)
			failing.Path = filepath.Join(dir, failing.Path)
			before := list(t, dir)
			for i := range len(changes) + 1 {
				if disk.Apply(slices.Insert(slices.Clone(changes), i, failing)) == nil {
					t.Fatalf("no error with the failure after %d changes", i)
				}
				if diff := cmp.Diff(before, list(t, dir)); diff != "" {
					t.Fatalf("failure after %d changes (-before +after):\n%s", i, diff)
				}
			}
		})
	}
}
