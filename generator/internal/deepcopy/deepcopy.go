// Package deepcopy runs the deepcopy generator of k8s.io/code-generator in memory.
package deepcopy

import (
	"bytes"
	"fmt"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/imports"
	"k8s.io/code-generator/cmd/deepcopy-gen/generators"
	"k8s.io/gengo/v2"
	"k8s.io/gengo/v2/generator"
	"k8s.io/gengo/v2/types"
	"sigs.k8s.io/controller-tools/pkg/loader"

	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
	"github.com/reconcilergen/reconciler-gen/templates"
)

// Targets holds, by the import path of each package that gets methods, the kinds that
// generated code uses. Those and their lists must end up as runtime.Objects.
type Targets map[string][]string

// Generate returns the deepcopy methods of the targets, by the absolute path of their
// files. The targets are roots of the checked program. Code that would not compile is an error.
func (g *Generator) Generate(program *source.Program, targets Targets) (map[string][]byte, error) {
	files := map[string][]byte{}
	converted := converter{}
	var faults source.Faults
	for _, path := range slices.Sorted(maps.Keys(targets)) {
		pkg := program.Package(path)
		report := func(t *types.Type, problem string) {
			faults.Addf(position(pkg, t.Name.Name), "deepcopy: type %s: %s", t.Name.Name, problem)
		}
		code, err := g.generate(pkg, choose(pkg, converted.declaredIn(pkg), targets[path], report), report)
		if err != nil {
			return nil, err
		}
		files[filepath.Join(pkg.Dir, load.DeepcopyFile)] = code
	}
	if err := faults.Err(); err != nil {
		return nil, err
	}
	return files, verify(program, targets, files)
}

// Lacking returns the packages of the structs that the types of the given roots hold, and
// that need deepcopy methods but have no hand-written ones. It takes a checked program.
func Lacking(program *source.Program, roots []string) map[string]bool {
	converted, held := converter{}, map[*types.Type]bool{}
	inModule := func(path string) bool { return source.IsEditable(program.Package(path)) }
	for _, path := range roots {
		for _, t := range converted.declaredIn(program.Package(path)) {
			need(t, inModule, held)
		}
	}
	lacking := map[string]bool{}
	for t := range held {
		if t.Kind == types.Struct && !t.IsAssignable() && t.Methods["DeepCopyInto"] == nil {
			lacking[t.Name.Package] = true
		}
	}
	return lacking
}

func position(pkg *loader.Package, typeName string) token.Position {
	return pkg.Fset.Position(pkg.Types.Scope().Lookup(typeName).Pos())
}

// generate drives the generator by hand, because gengo's own driver writes to disk.
func (g *Generator) generate(
	pkg *loader.Package, chosen []*types.Type, report func(*types.Type, string),
) ([]byte, error) {
	const allTypes, register = true, false
	methods := generators.NewGenDeepCopy(load.DeepcopyFile, pkg.PkgPath, allTypes, register)
	c := g.context
	c.Namers = methods.Namers(c)
	c.Namers["raw"] = genericNamer{c.Namers["raw"]}

	var body bytes.Buffer
	for _, t := range chosen {
		err := catchFatal(func() error {
			g.redirectInterfaces(t)
			if !methods.Filter(c, t) {
				return nil
			}
			return methods.GenerateType(c, t, &body)
		})
		if err != nil {
			report(t, fmt.Sprintf("%v; use a type that can be copied, write DeepCopyInto by hand or, "+
				"if no other type holds it, mark it %s", err, skipMarker))
			body.Reset() // It ends in half a function.
		}
	}
	return assemble(pkg.Name, methods, c, body.Bytes())
}

func assemble(name string, methods generator.Generator, c *generator.Context, body []byte) ([]byte, error) {
	code := fmt.Appendf(nil, "//go:build !%s && %s\n\npackage %s\n\n",
		gengo.StdBuildTag, templates.HiddenFromGoGenerate, name)
	if lines := methods.Imports(c); len(lines) > 0 {
		code = fmt.Appendf(code, "import (\n%s\n)\n\n", strings.Join(lines, "\n"))
	}
	return imports.Process(load.DeepcopyFile, append(code, body...), &imports.Options{Comments: true, FormatOnly: true})
}
