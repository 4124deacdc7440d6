// Package load finds the Kubernetes kinds in Go packages.
//
// It asks the go command only for names and files, and parses only the files
// that can matter. Nothing is compiled, so it works on a package that lacks its
// deepcopy methods and beside generated code that is broken.
package load

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	// This empty package puts k8s.io/api into the go.mod and go.sum of whoever
	// installs the generator, so built-in kinds load before anything imports them.
	_ "k8s.io/api"
)

// Loader loads packages as the go command sees them from one folder.
// It is not safe for concurrent use.
type Loader struct {
	dir    string
	fset   *token.FileSet
	loaded map[string]*Package
	parsed map[string]*ast.File
}

// Package is a Go package that may declare kinds.
type Package struct {
	Path, Name, Dir string
	// Editable is true in the main module and in the modules of a workspace.
	Editable bool
	// Err says why the package cannot be used.
	Err     error
	GoFiles []string

	loader *Loader
	// index and kinds are nil until they are first needed.
	index *index
	kinds []Kind
}

// New returns a Loader that runs the go command in dir.
func New(dir string) *Loader {
	return &Loader{dir: dir, fset: token.NewFileSet(), loaded: map[string]*Package{}, parsed: map[string]*ast.File{}}
}

// Load returns a package for each import path, in order. A fault of one package
// is that package's Err.
func (l *Loader) Load(ctx context.Context, importPaths ...string) ([]*Package, error) {
	unseen := slices.DeleteFunc(slices.Clone(importPaths), func(path string) bool { return l.loaded[path] != nil })
	if len(unseen) > 0 {
		if _, err := l.Match(ctx, unseen...); err != nil {
			return nil, err
		}
	}
	pkgs := make([]*Package, len(importPaths))
	for i, path := range importPaths {
		if l.loaded[path] == nil {
			l.loaded[path] = &Package{Path: path, Err: errors.New("it is not the import path of a package")}
		}
		pkgs[i] = l.loaded[path]
	}
	return pkgs, nil
}

// Match returns the packages that match the go command's patterns.
func (l *Loader) Match(ctx context.Context, patterns ...string) ([]*Package, error) {
	listed, err := packages.Load(&packages.Config{
		Context: ctx,
		Dir:     l.dir,
		Mode:    packages.NeedName | packages.NeedFiles | packages.NeedModule,
	}, patterns...)
	if err != nil {
		return nil, fmt.Errorf("listing packages: %w", err)
	}
	pkgs := make([]*Package, len(listed))
	for i, p := range listed {
		pkgs[i] = &Package{
			Path:     p.ID,
			Name:     p.Name,
			Dir:      p.Dir,
			Editable: p.Module != nil && p.Module.Main,
			Err:      listError(p),
			loader:   l,
			GoFiles:  p.GoFiles,
		}
		l.loaded[p.ID] = pkgs[i]
	}
	return pkgs, nil
}

// listError puts the go command's complaint on one line, with a way out.
func listError(p *packages.Package) error {
	if len(p.Errors) == 0 {
		if p.Name == "main" {
			return errors.New("it is a program, which cannot be imported")
		}
		return nil
	}
	message := strings.Join(strings.Fields(p.Errors[0].Msg), " ")
	switch {
	case p.Dir != "":
		if position := p.Errors[0].Pos; position != "" {
			message = position + ": " + message
		}
	case strings.Contains(message, "-mod=vendor"):
		message += fmt.Sprintf("; to add it, import it from a Go file and run: go get %s && go mod vendor", p.ID)
	case !strings.Contains(message, " go get ") && !strings.Contains(message, " go mod "):
		message += "; to add it: go get " + p.ID
	}
	return errors.New(message)
}
