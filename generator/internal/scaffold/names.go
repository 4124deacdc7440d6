package scaffold

import (
	"fmt"
	"go/build"
	"path/filepath"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
)

// names holds those that entries of a config have taken.
type names map[string]bool

// claim takes a name, and reports whether it was valid and free.
func (taken names) claim(name string) bool {
	free := config.IsName(name) && !taken[name]
	taken[name] = true
	return free
}

// claimLike takes a valid and free name that is made from text.
func (taken names) claimLike(text string) string {
	stem := load.Squash(text)
	if !config.IsName(stem) {
		stem = "api" + stem
	}
	name := stem
	for n := 2; !taken.claim(name); n++ {
		name = fmt.Sprint(stem, "n", n)
	}
	return name
}

func relative(dir, file string) (string, error) {
	path, err := filepath.Rel(dir, file)
	return filepath.ToSlash(path), err
}

// localImport spells a package's folder as a config in dir does.
func localImport(dir, folder string) (string, error) {
	path, err := relative(dir, folder)
	if !build.IsLocalImport(path) {
		path = "./" + path
	}
	return path, err
}
