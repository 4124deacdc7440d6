package generator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/memo"
	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
)

// generate brings the disk up to date with a config.
func generate(ctx context.Context, configFile string, warnings io.Writer) error {
	changes, err := plan(ctx, configFile, warnings)
	if err != nil {
		return err
	}
	return disk.Apply(changes)
}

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
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	env := gomod.LazyEnv(ctx, cfg.Dir())
	lister := source.NewLister(ctx, cfg.Dir(), env)
	prefetchAPIs(cfg, lister)

	entries, operator, err := resolve(ctx, cfg, report)
	if err := errors.Join(report.Err(), err); err != nil {
		return nil, err
	}

	cache := memo.Open()
	out, err := together(
		func() (output, error) { return renderAPIs(ctx, cfg, entries, lister, cache) },
		func() (output, error) { return renderCode(cfg, entries, cache) },
		func() (output, error) { return renderManifests(cfg, module, &operator, env) },
	)
	for _, warning := range slices.Concat(report.Warnings(), out.Warnings.Lines()) {
		fmt.Fprintln(warnings, warning)
	}
	if err != nil {
		return nil, err
	}
	roots := []string{module.Dir, cfg.Abs(cfg.Output.Value), cfg.Abs(cfg.Manifests.Value)}
	if cfg.Chart.Value != "" {
		chart, err := renderChart(cfg, operator, out)
		if err != nil {
			return nil, err
		}
		maps.Copy(out.Files, chart)
		roots = append(roots, cfg.Abs(cfg.Chart.Value))
	}
	return disk.Output{Config: cfg.File, Header: cfg.Header, Files: out.Files, Roots: roots}.Changes()
}

// output is what a step of a run gives.
type output struct {
	// Files holds the content of each file by its absolute path.
	Files map[string][]byte
	// CRDs are the paths of those files that hold a CRD.
	CRDs     []string
	Warnings source.Faults
}

// together runs steps at the same time, and joins their outputs and errors in order.
func together(steps ...func() (output, error)) (output, error) {
	outputs, errs := make([]output, len(steps)), make([]error, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() { outputs[i], errs[i] = step() })
	}
	running.Wait()

	all := output{Files: map[string][]byte{}}
	for _, out := range outputs {
		maps.Copy(all.Files, out.Files)
		all.CRDs = append(all.CRDs, out.CRDs...)
		all.Warnings = append(all.Warnings, out.Warnings...)
	}
	return all, errors.Join(errs...)
}

// renderCode returns the source of every entry's packages.
func renderCode(cfg *config.Config, entries []*entry, cache *memo.Cache) (output, error) {
	var steps []func() (output, error)
	for _, e := range entries {
		if len(e.code.Kinds) == 0 {
			continue
		}
		steps = append(steps, func() (output, error) {
			files, err := memo.Do(cache, e.code, e.code.Render)
			out := output{Files: map[string][]byte{}}
			for _, file := range files {
				out.Files[filepath.Join(cfg.Abs(cfg.Output.Value), file.Path)] = file.Source
			}
			return out, err
		})
	}
	return together(steps...)
}
