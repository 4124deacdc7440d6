package generator

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/deepcopy"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
)

// renderDeepcopy returns the deepcopy files of the entries that ask for one,
// except where another generator already provides the methods.
func renderDeepcopy(ctx context.Context, cfg *config.Config, entries []entry) (map[string][]byte, error) {
	var importPaths []string
	for _, e := range entries {
		if !e.Deepcopy {
			continue
		}
		files, err := e.pkg.DeepcopyFiles()
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(append(files, filepath.Join(e.pkg.Dir, load.DeepcopyFile)), disk.GeneratedByOthers) {
			importPaths = append(importPaths, e.pkg.Path)
		}
	}
	if len(importPaths) == 0 {
		return nil, nil
	}
	slices.Sort(importPaths)
	files, err := deepcopy.Generate(ctx, cfg.Dir(), slices.Compact(importPaths))
	if err != nil {
		return nil, fmt.Errorf("deepcopy: %w", err)
	}
	return files, nil
}
