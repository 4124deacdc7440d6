package load

import (
	"context"
	"fmt"
	"go/ast"
	"slices"
	"strconv"
)

const metaPath = "k8s.io/apimachinery/pkg/apis/meta/v1"

type typeName struct {
	pkg  *Package
	name string
}

// search finds out whether a type embeds one of metav1's types, or has a named field,
// following definitions, aliases and embedded structs, also into other packages.
type search struct {
	meta, field string
	visited     map[typeName]bool
}

func (s search) inType(ctx context.Context, t typeName) (bool, error) {
	if s.visited[t] {
		return false, nil
	}
	s.visited[t] = true
	if t.pkg.Path == metaPath && t.name == s.meta {
		return true, nil
	}
	idx, err := t.pkg.declarations()
	if err != nil {
		return false, fmt.Errorf("following %s.%s: %w", t.pkg.Path, t.name, err)
	}
	decl, ok := idx.types[t.name]
	if !ok {
		return false, nil
	}
	// A generic type is no kind, but an instance of it can be.
	if len(s.visited) == 1 && decl.spec.TypeParams != nil {
		return false, nil
	}

	if hasField(decl.spec.Type, s.field) {
		return true, nil
	}

	// The usual case is settled without loading another package.
	refs := references(decl.spec.Type)
	qualifier, importsMeta := metaQualifier(decl.file)
	if importsMeta && slices.Contains(refs, reference{qualifier, s.meta}) {
		return true, nil
	}
	for _, ref := range refs {
		if importsMeta && ref.qualifier == qualifier && slices.Contains(plainMeta, ref.name) {
			continue
		}
		candidates, err := t.pkg.resolve(ctx, decl.file, ref)
		if err != nil {
			return false, err
		}
		for _, pkg := range candidates {
			if found, err := s.inType(ctx, typeName{pkg, ref.name}); found || err != nil {
				return found, err
			}
		}
	}
	return false, nil
}

func hasField(expr ast.Expr, name string) bool {
	structure, ok := expr.(*ast.StructType)
	return ok && slices.ContainsFunc(structure.Fields.List, func(field *ast.Field) bool {
		return slices.ContainsFunc(field.Names, func(id *ast.Ident) bool { return id.Name == name })
	})
}

// plainMeta are the types of metav1 that are known to embed nothing.
var plainMeta = []string{"TypeMeta", "ObjectMeta", "ListMeta"}

// reference is a type's name as a file spells it.
type reference struct{ qualifier, name string }

// references returns the type that expr names or, for a struct, those that it embeds.
func references(expr ast.Expr) []reference {
	switch expr := expr.(type) {
	case *ast.Ident:
		return []reference{{name: expr.Name}}
	case *ast.SelectorExpr:
		if qualifier, ok := expr.X.(*ast.Ident); ok {
			return []reference{{qualifier.Name, expr.Sel.Name}}
		}
	case *ast.IndexExpr:
		return references(expr.X)
	case *ast.IndexListExpr:
		return references(expr.X)
	case *ast.StructType:
		var embedded []reference
		for _, field := range expr.Fields.List {
			if len(field.Names) == 0 {
				embedded = append(embedded, references(field.Type)...)
			}
		}
		return embedded
	}
	return nil
}

func metaQualifier(file *ast.File) (string, bool) {
	for _, spec := range file.Imports {
		switch {
		case importPath(spec) != metaPath:
		case spec.Name == nil:
			return "v1", true
		default:
			return spec.Name.Name, true
		}
	}
	return "", false
}

// resolve returns the packages that may declare what a file of p refers to.
func (p *Package) resolve(ctx context.Context, file *ast.File, ref reference) ([]*Package, error) {
	var dotted, unnamed []string
	for _, spec := range file.Imports {
		switch {
		case spec.Name == nil:
			unnamed = append(unnamed, importPath(spec))
		case spec.Name.Name == ".":
			dotted = append(dotted, importPath(spec))
		case spec.Name.Name == ref.qualifier:
			return p.loader.Load(ctx, importPath(spec))
		}
	}
	if ref.qualifier == "" {
		imported, err := p.loader.Load(ctx, dotted...)
		return append([]*Package{p}, imported...), err
	}

	// Only a package itself knows its name. If none has this one, blame those that did not load.
	imported, err := p.loader.Load(ctx, unnamed...)
	if i := slices.IndexFunc(imported, func(pkg *Package) bool { return pkg.Name == ref.qualifier }); i >= 0 {
		return imported[i : i+1], nil
	}
	return slices.DeleteFunc(imported, func(pkg *Package) bool { return pkg.Err == nil }), err
}

func importPath(spec *ast.ImportSpec) string {
	path, _ := strconv.Unquote(spec.Path.Value) // The parser has checked the literal.
	return path
}
