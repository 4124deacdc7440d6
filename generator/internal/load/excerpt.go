package load

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// An Excerpt is the source of a kind's types, for the package of another version. It declares the kind, its list,
// and the structs of the kind's own fields, such as its spec. For all other types it refers to the original package.
type Excerpt struct {
	Source string
	// Imports are the lines of an import declaration, without the original package.
	Imports []string
	// Fields are the fields of the kind, apart from TypeMeta.
	Fields []Field
	// UsesOriginal is true if Source refers to the original package.
	UsesOriginal bool
}

// A Field is a field of a kind.
type Field struct {
	Name string
	// Struct is the field's type if the excerpt declares that type, and otherwise empty.
	Struct    string
	IsPointer bool
}

// Excerpt copies the types of one of the package's [Package.Kinds]. The copy calls the package alias.
func (p *Package) Excerpt(kind, alias string) (Excerpt, error) {
	fields := p.fieldsOf(kind)
	if !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == "ObjectMeta" }) {
		return Excerpt{}, fmt.Errorf("%s does not embed ObjectMeta directly", kind)
	}
	var structs []string
	for _, field := range fields {
		if field.Struct != "" && !slices.Contains(structs, field.Struct) {
			structs = append(structs, field.Struct)
		}
	}

	c := copier{Package: p, alias: alias, excerpt: Excerpt{Fields: fields}}
	for _, name := range structs {
		c.add(name) // Its fields keep their types, so that Go can convert the copy to the original.
	}
	c.add(kind, structs...)
	c.add(kind+"List", kind)
	slices.Sort(c.excerpt.Imports)
	c.excerpt.Imports = slices.Compact(c.excerpt.Imports)
	return c.excerpt, c.err
}

// Position returns where the package declares one of its [Package.Kinds].
func (p *Package) Position(kind string) token.Position {
	return p.loader.fset.PositionFor(p.index.types[kind].begin, false)
}

func (p *Package) structOf(name string) *ast.StructType {
	spec := p.index.types[name].spec
	if spec == nil || spec.Assign.IsValid() {
		return nil
	}
	structure, _ := spec.Type.(*ast.StructType)
	return structure
}

func (p *Package) fieldsOf(kind string) []Field {
	structure := p.structOf(kind)
	if structure == nil {
		return nil
	}
	var fields []Field
	for _, declared := range structure.Fields.List {
		typeName, isPointer := strings.CutPrefix(types.ExprString(declared.Type), "*")
		field := Field{Name: typeName[strings.LastIndex(typeName, ".")+1:], IsPointer: isPointer}
		if p.structOf(typeName) != nil {
			field.Struct = typeName
		}
		if len(declared.Names) == 0 && field.Name != "TypeMeta" {
			fields = append(fields, field)
		}
		for _, name := range declared.Names {
			field.Name = name.Name
			fields = append(fields, field)
		}
	}
	return fields
}

// A copier adds declarations to an excerpt, and keeps the first error.
type copier struct {
	*Package
	alias   string
	excerpt Excerpt
	err     error
}

// uncopiedMarker matches the markers that must not stand in two versions.
var uncopiedMarker = regexp.MustCompile(`\+kubebuilder:(storageversion|deprecatedversion|unservedversion|webhook|rbac)`)

// add copies a declaration and its comments. It qualifies each type of the package, other than those in copied.
func (c *copier) add(name string, copied ...string) {
	decl := c.index.types[name]
	file := c.loader.fset.File(decl.begin)
	content, err := os.ReadFile(file.Name())
	if err != nil {
		c.err = cmp.Or(c.err, err)
		return
	}

	var text strings.Builder
	for _, group := range commentsIn(decl.file, decl.previous, decl.begin) {
		text.WriteString("\n")
		for _, comment := range group.List {
			if !uncopiedMarker.MatchString(comment.Text) {
				text.WriteString(comment.Text + "\n")
			}
		}
	}
	text.WriteString("type ")
	done := file.Offset(decl.spec.Pos())
	for _, use := range c.localTypesIn(decl) {
		if !slices.Contains(copied, use.Name) {
			c.needExported(use)
			text.WriteString(string(content[done:file.Offset(use.Pos())]) + c.alias + ".")
			done, c.excerpt.UsesOriginal = file.Offset(use.Pos()), true
		}
	}
	text.Write(content[done:file.Offset(decl.spec.End())])
	c.excerpt.Source += "\n" + text.String() + "\n"
}

// localTypesIn returns each use of one of the package's types in a declaration, and notes the imports that it uses.
func (c *copier) localTypesIn(decl declaration) []*ast.Ident {
	var uses []*ast.Ident
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Field:
			for _, name := range node.Names {
				c.needExported(name)
			}
			ast.Inspect(node.Type, visit)
			return false
		case *ast.SelectorExpr:
			c.addImport(decl.file, types.ExprString(node.X))
			return false
		case *ast.Ident:
			if c.index.types[node.Name].spec != nil {
				uses = append(uses, node)
			}
		}
		return true
	}
	ast.Inspect(decl.spec.Type, visit)
	return uses
}

func (c *copier) needExported(name *ast.Ident) {
	if !name.IsExported() {
		c.err = cmp.Or(c.err, fmt.Errorf("%s is not exported", name.Name))
	}
}

func (c *copier) addImport(file *ast.File, name string) {
	for _, spec := range file.Imports {
		switch {
		case spec.Name != nil && spec.Name.Name == name:
			c.excerpt.Imports = append(c.excerpt.Imports, name+" "+spec.Path.Value)
			return
		case spec.Name == nil && path.Base(importPath(spec)) == name:
			c.excerpt.Imports = append(c.excerpt.Imports, spec.Path.Value)
			return
		}
	}
	c.err = cmp.Or(c.err, fmt.Errorf("no import is named %s", name))
}
