// Package deepcopy runs the deepcopy generator of k8s.io/code-generator in memory.
package deepcopy

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/imports"
	"k8s.io/code-generator/cmd/deepcopy-gen/generators"
	"k8s.io/gengo/v2"
	"k8s.io/gengo/v2/generator"
	"k8s.io/gengo/v2/parser"
	"k8s.io/gengo/v2/types"

	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
	"github.com/reconcilergen/reconciler-gen/templates"
)

const runtimePath = "k8s.io/apimachinery/pkg/runtime"

// Generate returns the deepcopy methods of the packages, by the absolute path of
// their files. The go command runs in dir. Code that would not compile is an error.
func Generate(ctx context.Context, dir string, importPaths []string) (map[string][]byte, error) {
	var universe *generator.Context
	err := catchFatal(func() (err error) {
		universe, err = parse(dir, importPaths)
		return err
	})
	if err != nil {
		return nil, err
	}

	files := map[string][]byte{}
	for _, path := range importPaths {
		pkg := universe.Universe[path]
		source, err := generate(*universe, pkg)
		if err != nil {
			return nil, err
		}
		files[filepath.Join(pkg.Dir, load.DeepcopyFile)] = source
	}
	return files, typeCheck(ctx, dir, importPaths, files)
}

func parse(dir string, importPaths []string) (*generator.Context, error) {
	// The tag hides our earlier output, which would pass for hand-written methods.
	p := parser.NewWithOptions(parser.Options{BuildTags: []string{gengo.StdBuildTag}})
	// Despite its name, this is gengo's only way to work outside the working directory.
	err := p.LoadPackagesWithConfigForTesting(&packages.Config{Dir: dir}, append([]string{runtimePath}, importPaths...)...)
	if err != nil {
		return nil, err
	}
	return generator.NewContext(p, generators.NameSystems(), generators.DefaultNameSystem())
}

// generate drives the generator by hand, because gengo's own driver writes to disk.
func generate(c generator.Context, pkg *types.Package) ([]byte, error) {
	const allTypes, register = true, false
	g := generators.NewGenDeepCopy(load.DeepcopyFile, pkg.Path, allTypes, register)
	c.Namers = maps.Clone(c.Namers)
	maps.Copy(c.Namers, g.Namers(&c))

	var body bytes.Buffer
	for _, t := range c.Order {
		if t.Name.Package != pkg.Path || isGeneric(t) {
			continue
		}
		err := catchFatal(func() error {
			if translateMarkers(t); !g.Filter(&c, t) {
				return nil
			}
			return g.GenerateType(&c, t, &body)
		})
		if err != nil {
			return nil, fmt.Errorf("type %s: %w; %s", t.Name, err, advice)
		}
	}

	source := fmt.Appendf(nil, "//go:build !%s && %s\n\npackage %s\n\n", gengo.StdBuildTag, templates.HiddenFromGoGenerate, pkg.Name)
	if lines := g.Imports(&c); len(lines) > 0 {
		source = fmt.Appendf(source, "import (\n%s\n)\n\n", strings.Join(lines, "\n"))
	}
	return imports.Process(load.DeepcopyFile, append(source, body.Bytes()...), &imports.Options{Comments: true, FormatOnly: true})
}

func isGeneric(t *types.Type) bool { return strings.Contains(t.Name.Name, "[") }

const advice = "use a type that can be copied, write DeepCopyInto by hand, or mark the type +k8s:deepcopy-gen=false"
