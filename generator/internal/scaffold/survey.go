package scaffold

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/reconcilergen/reconciler-gen/generator/internal/deepcopy"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
)

// survey gathers a config from what a module holds.
type survey struct {
	document
	// dir is the folder of the config.
	dir   string
	names names
	// listed holds the import path of each of the module's packages that has kinds.
	listed map[string]bool
	// copied holds the import paths of the packages that get deepcopy methods.
	copied  []string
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
	others, err := pkg.OthersWriteDeepcopy()
	if err != nil {
		return err
	}
	folder, err := localImport(s.dir, pkg.Dir)
	if err != nil {
		return err
	}
	s.Resources = append(s.Resources, resource{Package: folder, Name: s.nameFor(pkg), Deepcopy: !others})
	s.listed[pkg.Path] = true
	if !others {
		s.copied = append(s.copied, pkg.Path)
	}
	return nil
}

// addHelpers adds the module's packages that have no kinds, but lack
// deepcopy methods for types that the kinds hold.
func (s *survey) addHelpers(ctx context.Context, own []*load.Package) error {
	if len(s.copied) == 0 {
		return nil
	}
	program, err := source.NewLister(ctx, s.dir, gomod.LazyEnv(ctx, s.dir)).List(source.Request{Roots: s.copied})
	if err == nil {
		err = program.Check()
	}
	if err != nil {
		s.skipped = append(s.skipped, fmt.Errorf("the search for packages that need deepcopy methods: %w", err))
		return nil
	}
	lacking := deepcopy.Lacking(program, s.copied)
	for _, pkg := range own {
		if s.listed[pkg.Path] || !lacking[pkg.Path] {
			continue
		}
		others, errDeepcopy := pkg.OthersWriteDeepcopy()
		folder, errFolder := localImport(s.dir, pkg.Dir)
		if err := errors.Join(errDeepcopy, errFolder); err != nil {
			return err
		}
		if !others {
			s.Resources = append(s.Resources, resource{Package: folder, Deepcopy: true})
		}
	}
	return nil
}

func (s *survey) skip(pkg *load.Package, err error) {
	s.skipped = append(s.skipped, fmt.Errorf("%s: %w", pkg.Path, err))
}

// nameFor returns "" if the package's default name will do, and otherwise makes
// one of its last two folders.
func (s *survey) nameFor(pkg *load.Package) string {
	if name, err := pkg.DefaultName(); err == nil && s.names.claim(name) {
		return ""
	}
	return s.names.claimLike(path.Base(path.Dir(pkg.Path)) + path.Base(pkg.Path))
}
