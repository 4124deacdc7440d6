package generator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/templates"
)

// plan returns the changes that would bring the disk up to date with a config.
func plan(ctx context.Context, configFile string, warnings io.Writer) ([]disk.Change, error) {
	cfg, report, err := config.Read(configFile)
	if err != nil {
		return nil, err
	}
	module, err := gomod.Find(cfg.Dir())
	if err != nil {
		return nil, errors.Join(report.Err(), err)
	}
	entries, err := resolve(ctx, cfg, report)
	if err := errors.Join(report.Err(), err); err != nil {
		return nil, err
	}
	for _, warning := range report.Warnings() {
		fmt.Fprintln(warnings, warning)
	}

	files, err := render(cfg, entries)
	if err != nil {
		return nil, err
	}
	deepcopies, err := renderDeepcopy(ctx, cfg, entries)
	if err != nil {
		return nil, err
	}
	maps.Copy(files, deepcopies)
	for path, source := range files {
		files[path] = append([]byte(cfg.Header), source...)
	}
	return disk.Output{Config: cfg.File, Files: files, Roots: []string{module.Dir, cfg.Abs(cfg.Output.Value)}}.Changes()
}

// render returns the source of every entry's packages by absolute path.
func render(cfg *config.Config, entries []entry) (map[string][]byte, error) {
	rendered := make([][]templates.File, len(entries))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, e := range entries {
		if len(e.code.Kinds) > 0 {
			group.Go(func() (err error) {
				rendered[i], err = e.code.Render()
				return err
			})
		}
	}
	err := group.Wait()

	files := map[string][]byte{}
	for _, file := range slices.Concat(rendered...) {
		files[filepath.Join(cfg.Abs(cfg.Output.Value), file.Path)] = file.Source
	}
	return files, err
}
