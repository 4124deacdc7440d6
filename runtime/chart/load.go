package chart

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/instrument"
)

// The limits of a chart, unpacked and with its subcharts.
const (
	maxChartSize  = 64 << 20
	maxChartFiles = 10_000
)

var rewriter = instrument.Rewriter{Generators: generated.Functions}

// A source is a chart that has been loaded. It never changes.
type source struct {
	// helm has rewritten templates. Helm's functions change a chart, so they get a copy.
	helm   *helmchart.Chart
	digest []byte
	// definitions are the objects in each file of crds/.
	definitions map[*common.File][]*definition
	// asksForAPIs says that a template mentions which APIs the cluster has.
	asksForAPIs bool
}

func load(fsys fs.FS) (*source, error) {
	if fsys == nil {
		return nil, errors.New("the file system is nil")
	}
	budget := archive.NewBudgetedReader(maxChartSize, maxChartFiles)
	files, err := readChart(fsys, budget)
	s := &source{definitions: map[*common.File][]*definition{}}
	if err == nil {
		s.helm, err = loader.LoadFilesWithBudget(files, budget)
	}
	switch {
	case err != nil:
		return nil, err
	case s.helm.Metadata.Type == "library":
		return nil, fmt.Errorf("%s is a library chart, which cannot be installed", s.helm.Name())
	}

	slices.SortFunc(files, func(a, b *archive.BufferedFile) int { return strings.Compare(a.Name, b.Name) })
	digest := sha256.New()
	for _, file := range files {
		fmt.Fprintf(digest, "%q %x\n", file.Name, sha256.Sum256(file.Data))
	}
	s.digest = digest.Sum(nil)

	for _, crd := range s.helm.CRDObjects() {
		if s.definitions[crd.File], err = parseDefinitions(crd); err != nil {
			return nil, err
		}
	}
	for _, dependency := range s.helm.Metadata.Dependencies {
		isDependency := func(sub *helmchart.Chart) bool { return sub.Name() == dependency.Name }
		if !slices.ContainsFunc(s.helm.Dependencies(), isDependency) {
			return nil, fmt.Errorf("it depends on %s, which is not in charts/: run `helm dependency build`",
				dependency.Name)
		}
	}
	return s, s.prepare(s.helm)
}

func readChart(fsys fs.FS, budget *archive.BudgetedReader) ([]*archive.BufferedFile, error) {
	entries, err := fs.ReadDir(fsys, ".")
	switch {
	case err != nil:
		return nil, err
	case slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == "Chart.yaml" }):
		return readFolder(fsys, budget)
	case len(entries) == 1 && entries[0].IsDir():
		folder, err := fs.Sub(fsys, entries[0].Name())
		if err != nil {
			return nil, err
		}
		return readChart(folder, budget)
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return path.Ext(entry.Name()) != ".tgz" })
	if len(entries) != 1 {
		return nil, fmt.Errorf("want Chart.yaml or one .tgz, and found no Chart.yaml and %d archives", len(entries))
	}
	file, err := fsys.Open(entries[0].Name())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	files, err := archive.LoadArchiveFilesWithBudget(file, budget)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", entries[0].Name(), err)
	}
	return files, nil
}

// readFolder does for an fs.FS what Helm's loader does for a folder on disk.
func readFolder(fsys fs.FS, budget *archive.BudgetedReader) (files []*archive.BufferedFile, err error) {
	text, err := fs.ReadFile(fsys, ignore.HelmIgnore)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rules, err := ignore.Parse(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	err = fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := fs.Stat(fsys, name)
		switch {
		case err != nil:
			return err
		case rules.Ignore(name, info) && entry.IsDir():
			return fs.SkipDir
		case rules.Ignore(name, info) || entry.IsDir():
			return nil
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s is not a regular file", name)
		case len(files) == maxChartFiles:
			return fmt.Errorf("it has more than the limit of %d files", maxChartFiles)
		}
		file, err := fsys.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		data, err := budget.ReadWithBudget(file, info.Size())
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		files = append(files, &archive.BufferedFile{Name: name, Data: bytes.TrimPrefix(data, []byte("\uFEFF"))})
		return nil
	})
	return files, err
}

// prepare rewrites the templates of a chart and its subcharts.
func (s *source) prepare(c *helmchart.Chart) error {
	for _, file := range c.Raw {
		s.asksForAPIs = s.asksForAPIs || bytes.Contains(file.Data, []byte(".APIVersions"))
	}
	c.Raw = nil
	for _, file := range c.Templates {
		text, err := rewriter.File(file.Name, string(file.Data))
		if err != nil {
			return fmt.Errorf("%s/%s: %w", c.ChartFullPath(), file.Name, err)
		}
		file.Data = []byte(text)
	}
	// Helm loads subcharts in the order of a map, which would show in the order of crds/.
	slices.SortFunc(c.Dependencies(), func(a, b *helmchart.Chart) int { return strings.Compare(a.Name(), b.Name()) })
	for _, sub := range c.Dependencies() {
		if err := s.prepare(sub); err != nil {
			return err
		}
	}
	return nil
}

// copyChart copies what Helm changes when it decides which subcharts are enabled.
func copyChart(c *helmchart.Chart) *helmchart.Chart {
	copied := new(*c)
	copied.Metadata = new(*c.Metadata)
	copied.Metadata.Dependencies = slices.Clone(c.Metadata.Dependencies)
	for i, dependency := range c.Metadata.Dependencies {
		copied.Metadata.Dependencies[i] = new(*dependency)
	}
	copied.SetDependencies()
	for _, sub := range c.Dependencies() {
		copied.AddDependency(copyChart(sub))
	}
	return copied
}
