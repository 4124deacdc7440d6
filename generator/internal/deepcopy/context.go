package deepcopy

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/tools/go/packages"
	"k8s.io/gengo/v2/generator"
	"k8s.io/gengo/v2/parser"
	"k8s.io/gengo/v2/types"

	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
)

// Generator writes deepcopy methods. It is not safe for concurrent use.
type Generator struct{ context *generator.Context }

// gengo's parser type-checks every import from source, which takes seconds, so the types
// come from a [converter]. But the generator still has the parser load the package of each
// interface that a marker names. So the parser gets one package, which has no imports, and
// the markers are redirected to that.
const standIn = "unsafe"

// New returns a Generator. The go command runs in dir.
func New(dir string) (*Generator, error) {
	var g Generator
	return &g, catchFatal(func() (err error) {
		p := parser.New()
		// Despite its name, this is gengo's only way to work outside the working directory.
		if err = p.LoadPackagesWithConfigForTesting(&packages.Config{Dir: dir}, standIn); err == nil {
			g.context, err = generator.NewContext(p, nil, "")
		}
		return err
	})
}

var interfacesMarker = regexp.MustCompile(`(?m)^\s*(?://\s*)?\+k8s:deepcopy-gen:interfaces=(\S+)`)

// redirectInterfaces points the markers of t to entries of the stand-in package.
// Each entry has the interface's real name, which is the one that is printed.
func (g *Generator) redirectInterfaces(t *types.Type) {
	entries := g.context.Universe.Package(standIn).Types
	for i, line := range t.CommentLines {
		var redirected []string
		for _, name := range namedInterfaces(line) {
			key := "Interface" + strconv.Itoa(len(entries))
			entries[key] = &types.Type{Name: types.Name{Package: name.Package, Name: name.Name}, Kind: types.Interface}
			redirected = append(redirected, standIn+"."+key)
		}
		if redirected != nil {
			t.CommentLines[i] = interfacesPrefix + strings.Join(redirected, ",")
		}
	}
}

// Interfaces returns those that the methods for a Go file's types may return. The program must hold them.
func Interfaces(content []byte) []source.Name {
	names := []source.Name{{Package: runtimePath, Name: "Object"}}
	if bytes.Contains(content, []byte(interfacesPrefix)) {
		names = append(names, namedInterfaces(string(content))...)
	}
	return names
}

func namedInterfaces(text string) []source.Name {
	var names []source.Name
	for _, match := range interfacesMarker.FindAllStringSubmatch(text, -1) {
		for qualified := range strings.SplitSeq(match[1], ",") {
			if name := types.ParseFullyQualifiedName(qualified); module.CheckImportPath(name.Package) == nil {
				names = append(names, source.Name{Package: name.Package, Name: name.Name})
			}
		}
	}
	return names
}
