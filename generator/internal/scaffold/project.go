package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
)

// project is the part of kubebuilder's PROJECT file that says what is reconciled.
type project struct {
	Resources []struct {
		Path, Kind string
		Controller bool
	}
}

// addProject adds what only a kubebuilder project can tell: its licence header,
// and the kinds of other modules for which it has controllers.
func (s *survey) addProject(ctx context.Context, loader *load.Loader, module gomod.Module, own []*load.Package) error {
	file := filepath.Join(module.Dir, "PROJECT")
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var p project
	if err == nil {
		err = yaml.Unmarshal(content, &p)
	}
	if err != nil {
		s.skipped = append(s.skipped, fmt.Errorf("PROJECT, which is not kubebuilder's: %w", err))
		return nil
	}

	boilerplate := filepath.Join(module.Dir, "hack", "boilerplate.go.txt")
	if _, err := os.Stat(boilerplate); err == nil {
		if s.Header, err = relative(s.dir, boilerplate); err != nil {
			return err
		}
	}

	kinds := map[string][]string{}
	for _, r := range p.Resources {
		if r.Controller && r.Path != "" && !slices.Contains(kinds[r.Path], r.Kind) {
			kinds[r.Path] = append(kinds[r.Path], r.Kind)
		}
	}
	pkgs, err := loader.Load(ctx, slices.Sorted(maps.Keys(kinds))...)
	for _, pkg := range pkgs {
		switch {
		case slices.Contains(own, pkg):
			// It was found, with all its kinds, among the module's own.
		case pkg.Err != nil:
			s.skip(pkg, pkg.Err)
		default:
			s.Resources = append(s.Resources, resource{Package: pkg.Path, Kinds: kinds[pkg.Path], Name: s.nameFor(pkg)})
		}
	}
	return err
}
