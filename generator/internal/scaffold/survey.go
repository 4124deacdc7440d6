package scaffold

import (
	"context"
	"fmt"
	"go/build"
	"path"
	"path/filepath"
	"slices"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
)

// survey gathers a config from what a module holds.
type survey struct {
	document
	// dir is the folder of the config.
	dir     string
	names   map[string]bool
	skipped []error
}

// addOwn adds each of the module's packages that has kinds.
func (s *survey) addOwn(ctx context.Context, pkgs []*load.Package) {
	for _, pkg := range pkgs {
		if pkg.Name == "main" {
			continue
		}
		if err := s.addPackage(ctx, pkg); err != nil {
			s.skip(pkg, err)
		}
	}
}

func (s *survey) addPackage(ctx context.Context, pkg *load.Package) error {
	kinds, err := pkg.Kinds(ctx)
	if err != nil || !slices.ContainsFunc(kinds, func(k load.Kind) bool { return k.Watchable }) {
		return err
	}
	files, err := pkg.DeepcopyFiles()
	if err != nil {
		return err
	}
	folder, err := s.relative(pkg.Dir)
	if err != nil {
		return err
	}
	if !build.IsLocalImport(folder) {
		folder = "./" + folder
	}
	s.Resources = append(s.Resources, resource{
		Package:  folder,
		Name:     s.nameFor(pkg),
		Deepcopy: len(files) == 0 || slices.ContainsFunc(files, disk.GeneratedByUs),
	})
	return nil
}

func (s *survey) skip(pkg *load.Package, err error) {
	s.skipped = append(s.skipped, fmt.Errorf("%s: %w", pkg.Path, err))
}

func (s *survey) relative(file string) (string, error) {
	relative, err := filepath.Rel(s.dir, file)
	return filepath.ToSlash(relative), err
}

// nameFor returns "" if the package's default name will do, and otherwise makes
// one of its last two folders.
func (s *survey) nameFor(pkg *load.Package) string {
	if name, err := pkg.DefaultName(); err == nil && s.claim(name) {
		return ""
	}
	stem := load.Squash(path.Base(path.Dir(pkg.Path)) + path.Base(pkg.Path))
	if !config.IsName(stem) {
		stem = "api" + stem
	}
	name := stem
	for n := 2; !s.claim(name); n++ {
		name = fmt.Sprint(stem, "n", n)
	}
	return name
}

func (s *survey) claim(name string) bool {
	free := config.IsName(name) && !s.names[name]
	s.names[name] = true
	return free
}
