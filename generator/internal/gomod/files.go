package gomod

import (
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Files yields the regular files below dir. It passes over other modules, folders
// that it cannot read or that hold no packages, and those for which skip, if given, is true.
func Files(dir string, skip func(folder string) bool) iter.Seq[string] {
	return func(yield func(string) bool) { walk(dir, skip, yield) }
}

func walk(dir string, skip, yield func(string) bool) bool {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case entry.Type().IsRegular():
			if !yield(path) {
				return false
			}
		case !entry.IsDir(), holdsNoPackages(entry.Name()), IsRoot(path), skip != nil && skip(path):
		case !walk(path, skip, yield):
			return false
		}
	}
	return true
}

func holdsNoPackages(folder string) bool {
	return strings.HasPrefix(folder, ".") || strings.HasPrefix(folder, "_") ||
		slices.Contains([]string{"vendor", "testdata", "node_modules"}, folder)
}
