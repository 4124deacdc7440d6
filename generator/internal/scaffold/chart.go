package scaffold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
)

// describer renders a chart. It is a program of its own, since Helm would slow the generator's build and start.
const describer = "github.com/reconcilergen/reconciler-gen/runtime/chart/internal/describe"

// A Chart is what the describer has found out about one.
type Chart struct {
	Owns, Reads []schema.GroupVersionKind
	// Plurals holds the plural of each kind that the chart defines, by Kind.group.
	Plurals       map[string]string
	Rules         []rule
	Namespaces    []string
	ClusterScoped bool
	Values        map[string]any
	Warnings      []string

	path string
}

type rule struct{ APIGroups, Resources, ResourceNames, NonResourceURLs, Verbs []string }

// FromChart returns a Starter that renders the chart at path. values names a file, or is empty.
// It builds a program in the module around dir, which adds Helm to that module's requirements.
func FromChart(ctx context.Context, dir, path, values string) (Starter, error) {
	args, err := absolute(path, values)
	if err != nil {
		return Starter{}, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return Starter{}, err
	}
	module, err := gomod.Find(dir)
	if err != nil {
		return Starter{}, err
	}
	env, err := gomod.LazyEnv(ctx, module.Dir)()
	if err != nil {
		return Starter{}, err
	}
	run := []string{"run", "-mod=mod", describer}
	if env.GOWORK != "" && env.GOWORK != "off" { // A workspace refuses the flag.
		run = []string{"run", describer}
	}
	cmd := exec.CommandContext(ctx, "go", append(run, args...)...)
	cmd.Dir = module.Dir
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		complaint := strings.TrimSuffix(strings.TrimSpace(string(exit.Stderr)), "\nexit status 1")
		err = fmt.Errorf("rendering %s: %s\nif the chart needs values, give them with --values", path, complaint)
	}
	chart := &Chart{path: args[0]}
	if err == nil {
		err = json.Unmarshal(output, chart)
	}
	return Starter{folder: "chart", owns: chart.Owns, reads: chart.Reads, chart: chart}, err
}

// absolute returns the absolute paths of those names that are not empty. Each must exist.
func absolute(names ...string) (paths []string, err error) {
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
		if _, err = os.Stat(name); err == nil {
			name, err = filepath.Abs(name)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, name)
	}
	return paths, nil
}

// addChart copies the chart below the controller's package, since Go embeds nothing from elsewhere.
func (b *builder) addChart() {
	b.addition.Warnings = append(b.addition.Warnings, b.Chart.Warnings...)
	source, folder := b.Chart.path, filepath.Join(b.workspace.Config.Abs(controllerFolder), "charts", b.Lower)
	if source == folder {
		return
	}
	if disk.Exists(folder) {
		b.errs = append(b.errs, fmt.Errorf("%s already exists and will not be overwritten; "+
			"move it, or choose another name", disk.Display(folder)))
		return
	}
	b.addition.ChartFolder = folder
	from, root := os.DirFS(source), "."
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		from, root = os.DirFS(filepath.Dir(source)), filepath.Base(source)
	}
	b.errs = append(b.errs, fs.WalkDir(from, root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.Name() == "go.mod":
			return errors.New("the chart's folder holds a Go module, which cannot be embedded: " +
				"run `helm package`, and give the .tgz")
		case entry.IsDir() || filepath.Ext(name) == ".go":
			return nil
		}
		content, err := fs.ReadFile(from, name)
		b.add(filepath.Join(folder, name), append([]byte{}, content...))
		return err
	}))
}

// Markers returns the arguments of an RBAC marker for each right that the chart grants.
func (c *Chart) Markers() []string {
	var markers []string
	for _, r := range c.Rules {
		var arguments []string
		for _, argument := range []struct {
			name  string
			words []string
		}{
			{"groups", r.APIGroups}, {"resources", r.Resources}, {"resourceNames", r.ResourceNames},
			{"urls", r.NonResourceURLs}, {"verbs", r.Verbs},
		} {
			var words []string
			for _, word := range slices.Compact(slices.Sorted(slices.Values(argument.words))) {
				if word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789./*-") != "" {
					word = strconv.Quote(word)
				}
				words = append(words, word)
			}
			if len(words) > 0 {
				arguments = append(arguments, argument.name+"="+strings.Join(words, ";"))
			}
		}
		markers = append(markers, strings.Join(arguments, ","))
	}
	slices.Sort(markers)
	return slices.Compact(markers)
}

// ValuesYAML returns the values as they stand after "values:" in a spec.
func (c *Chart) ValuesYAML() (string, error) {
	if len(c.Values) == 0 {
		return " {}", nil
	}
	text, err := encodeYAML(c.Values)
	return strings.ReplaceAll("\n"+strings.TrimSuffix(string(text), "\n"), "\n", "\n    "), err
}

// NeedsPods reports whether the chart registers something that the API server would call.
func (c *Chart) NeedsPods() bool {
	return slices.ContainsFunc(c.Owns, func(kind schema.GroupVersionKind) bool {
		return kind.Kind == "APIService" || strings.HasSuffix(kind.Kind, "WebhookConfiguration")
	})
}
