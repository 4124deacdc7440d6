package source

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strconv"

	"sigs.k8s.io/controller-tools/pkg/loader"
)

// walk parses the packages that declare the types of which other types are made.
type walk struct {
	*Program
	// declared holds the types and constants of each parsed package that are yet to be followed.
	declared map[*loader.Package]map[string]declaration
}

type declaration struct {
	file *ast.File
	spec ast.Spec
}

func (p *Program) parse() error {
	w := walk{Program: p, declared: map[*loader.Package]map[string]declaration{}}
	for _, path := range p.request.Roots {
		root := p.packages[path]
		if err := w.open(root); err != nil {
			return err
		}
		for name := range w.declared[root] {
			if err := w.follow(root, name); err != nil {
				return err
			}
		}
	}
	for _, name := range p.request.Types {
		if err := w.follow(p.packages[name.Package], name.Name); err != nil {
			return err
		}
	}
	return nil
}

// follow parses pkg, and each package that its declaration of name leads to.
func (w walk) follow(pkg *loader.Package, name string) error {
	if err := w.open(pkg); err != nil {
		return err
	}
	decl, ok := w.declared[pkg][name]
	if !ok {
		return nil
	}
	delete(w.declared[pkg], name)

	var err error
	follow := func(name string, pkgs ...*loader.Package) {
		for _, pkg := range pkgs {
			if err == nil {
				err = w.follow(pkg, name)
			}
		}
	}
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Field: // Its names do not refer to types.
			ast.Inspect(node.Type, visit)
			return false
		case *ast.FuncType: // No generator looks into a func.
			return false
		case *ast.SelectorExpr:
			if qualifier, ok := node.X.(*ast.Ident); ok {
				follow(node.Sel.Name, importedAs(qualifier.Name, pkg, decl.file)...)
			}
			return false
		case *ast.Ident:
			follow(node.Name, append(importedAs(".", pkg, decl.file), pkg)...)
		}
		return true
	}
	ast.Inspect(decl.spec, visit)
	return err
}

// importedAs returns the packages that a file of pkg imports under a name.
func importedAs(name string, pkg *loader.Package, file *ast.File) []*loader.Package {
	var found []*loader.Package
	for _, spec := range file.Imports {
		path, _ := strconv.Unquote(spec.Path.Value) // The parser has checked the literal.
		imported := pkg.Imports()[path]
		if imported != nil &&
			(spec.Name == nil && imported.Name == name || spec.Name != nil && spec.Name.Name == name) {
			found = append(found, imported)
		}
	}
	return found
}

// open parses a package, once.
func (w walk) open(pkg *loader.Package) error {
	if w.declared[pkg] != nil || pkg.ID == "unsafe" {
		return nil
	}
	isRoot := slices.Contains(w.request.Roots, pkg.ID)
	files, err := w.parseFiles(pkg.GoFiles, func(content []byte) bool { return isRoot || canAffectTypes(content) })
	declared := map[string]declaration{}
	for _, file := range files {
		for _, decl := range file.Decls {
			if group, ok := decl.(*ast.GenDecl); ok {
				for _, spec := range group.Specs {
					for _, name := range namesIn(group, spec) {
						declared[name.Name] = declaration{file, spec}
					}
				}
			}
		}
	}
	w.syntax[pkg], w.declared[pkg] = files, declared
	return err
}

// namesIn returns the types or constants that spec declares.
func namesIn(group *ast.GenDecl, spec ast.Spec) []*ast.Ident {
	switch spec := spec.(type) {
	case *ast.TypeSpec:
		return []*ast.Ident{spec.Name}
	case *ast.ValueSpec:
		if group.Tok == token.CONST {
			return spec.Names
		}
	}
	return nil
}

func (p *Program) parseFiles(names []string, wanted func(content []byte) bool) ([]*ast.File, error) {
	files := []*ast.File{} // controller-tools takes nil for not yet parsed.
	for _, name := range names {
		content, err := p.read(name)
		if err != nil {
			return nil, err
		}
		if !wanted(content) {
			continue
		}
		file, err := parser.ParseFile(p.Fset, name, content, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// canAffectTypes reports whether a file may hold a type, a constant, a marker, or a
// method that a generator asks for. Most bytes of k8s.io/api are in files that do not.
func canAffectTypes(content []byte) bool {
	for line := range bytes.Lines(content) {
		line = bytes.TrimLeft(line, " \t")
		for _, start := range []string{"type", "const", "// +", "//+"} {
			if bytes.HasPrefix(line, []byte(start)) {
				return true
			}
		}
		if bytes.HasPrefix(line, []byte("func")) && askedForMethod.Match(line) {
			return true
		}
	}
	return false
}

var askedForMethod = regexp.MustCompile(`DeepCopy|Marshal(JSON|Text)|GetObjectKind`)
