// Package templates turns a list of kinds into Go source: a package of typed
// reconcilers, loops and controllers, and a package of gomock mocks for them.
//
// It reads nothing and writes nothing. The same input gives the same bytes.
//
// It is a part of the generator, which alone imports it. Its names may change in any release.
package templates

import (
	"bytes"
	"fmt"
	"path"
	"strings"

	"github.com/dave/jennifer/jen"
)

// FilePrefix begins the name of every rendered file. The go command looks for
// build constraints in a file's name only up to the first dot, so a kind called
// Linux or Test is safe behind it.
const FilePrefix = "zz_generated."

// Package describes the code to generate for one package of API types.
type Package struct {
	// Name is the stem of the generated packages: "corev1" gives corev1ctrl and
	// corev1mock. It consists of lower-case letters and digits.
	Name string
	// APIPath is the import path of the package that declares the kinds.
	APIPath string
	// OutputPath is the import path of the folder that holds the generated packages.
	OutputPath string
	// Kinds must be free of [Package.Clashes].
	Kinds []Kind
	// Controllers are those declared for Kinds, at most one for each.
	Controllers []Controller
	// OmitContext leaves the ctx parameter out of the methods that users implement.
	OmitContext bool
}

// HiddenFromGoGenerate is the build constraint of every generated file. "go generate"
// lists all files first, and would fail on one that a run has since removed as stale.
const HiddenFromGoGenerate = "!generate"

// Kind is the name of the Go type of a Kubernetes object, such as "Secret".
type Kind string

// File is formatted Go source, without a licence or a "Code generated" line.
type File struct {
	// Path is slash-separated and relative to [Package.OutputPath].
	Path   string
	Source []byte
}

// Render returns every file of the two generated packages.
func (p Package) Render() ([]File, error) {
	type draft struct {
		path string
		code *jen.File
	}
	drafts := []draft{
		{path.Join(p.ctrlName(), FilePrefix+"go"), p.ctrlPackageFile()},
		{path.Join(p.mockName(), FilePrefix+"go"), p.mockPackageFile()},
	}
	for _, kind := range p.Kinds {
		a := p.describe(kind)
		drafts = append(drafts,
			draft{path.Join(p.ctrlName(), kind.fileName()), p.ctrlFile(a)},
			draft{path.Join(p.mockName(), kind.fileName()), p.mockFile(a.interfaces())},
		)
	}
	for _, c := range p.Controllers {
		a := p.describeController(c)
		drafts = append(drafts,
			draft{path.Join(p.ctrlName(), c.fileName()), p.controllerFile(a)},
			draft{path.Join(p.mockName(), c.fileName()), p.mockFile(a.interfaces(), c.inputTypes()...)},
		)
	}

	files := make([]File, len(drafts))
	for i, d := range drafts {
		var source bytes.Buffer
		if err := d.code.Render(&source); err != nil {
			return nil, fmt.Errorf("rendering %s: %w", d.path, err)
		}
		files[i] = File{Path: d.path, Source: groupImports(source.Bytes())}
	}
	return files, nil
}

func (p Package) ctrlName() string { return p.Name + "ctrl" }
func (p Package) mockName() string { return p.Name + "mock" }
func (p Package) ctrlPath() string { return path.Join(p.OutputPath, p.ctrlName()) }

func (k Kind) fileName() string { return FilePrefix + strings.ToLower(string(k)) + ".go" }

func (p Package) ctrlPackageFile() *jen.File {
	f := p.newFile(p.ctrlName())
	f.PackageComment(fmt.Sprintf("Package %s holds typed reconcilers and loops for %s.", p.ctrlName(), p.APIPath))
	f.Comment("If this does not compile, the runtime and the generator are from different releases: generate again.")
	f.Const().Id("_").Op("=").Qual(reconcilePath, "SupportsGeneratedCodeV1")
	return f
}

func (p Package) ctrlFile(a api) *jen.File {
	f := p.newFile(p.ctrlName())
	emitInterface(f, a.reconciler)
	emitInterface(f, a.deletionReconciler)
	emitInterface(f, a.finalizer)
	emitFuncs(f, a)
	emitInterface(f, a.loop)
	emitLoop(f, a)
	return f
}

func (p Package) mockPackageFile() *jen.File {
	f := p.newFile(p.mockName())
	f.PackageComment(fmt.Sprintf("Package %s holds typed gomock mocks of the interfaces in %s.",
		p.mockName(), p.ctrlName()))
	emitCallSupport(f)
	return f
}

func (p Package) mockFile(interfaces []iface, types ...Type) *jen.File {
	f := p.newFile(p.mockName(), types...)
	for _, i := range interfaces {
		emitMock(f, p.ctrlName(), i)
	}
	return f
}
