package load

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
)

// DeepcopyFile is the name that controller-gen, kube_codegen.sh and we all give
// to a package's deepcopy methods, so that one can take over from another.
const DeepcopyFile = "zz_generated.deepcopy.go"

// index holds the type declarations of a package.
type index struct {
	types map[string]declaration
	// deepcopyFiles are the files that declare a DeepCopyObject method.
	deepcopyFiles []string
}

type declaration struct {
	spec *ast.TypeSpec
	file *ast.File
	// begin is where the declaration begins, not counting its comment, and
	// previous is where the code before it ends.
	begin, previous token.Pos
}

func (p *Package) declarations() (*index, error) {
	if p.Err != nil || p.index != nil {
		return p.index, p.Err
	}
	idx := &index{types: map[string]declaration{}}
	files, err := p.parse(func(name string, source []byte) bool {
		if bytes.Contains(source, []byte(") DeepCopyObject() ")) {
			idx.deepcopyFiles = append(idx.deepcopyFiles, name)
		}
		return declaresType(source)
	})
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		idx.add(file)
	}
	p.index = idx
	return idx, nil
}

// parse parses the package's files that are wanted. Most bytes of an API package
// are generated methods, and searching them costs far less than parsing them.
func (p *Package) parse(wanted func(name string, source []byte) bool) ([]*ast.File, error) {
	var files []*ast.File
	for _, name := range p.GoFiles {
		source, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		// The deepcopy file holds only methods, and may be broken output that this run replaces.
		if !wanted(name, source) || filepath.Base(name) == DeepcopyFile {
			continue
		}
		if p.loader.parsed[name] == nil {
			file, err := parser.ParseFile(p.loader.fset, name, source, parser.ParseComments|parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			p.loader.parsed[name] = file
		}
		files = append(files, p.loader.parsed[name])
	}
	return files, nil
}

func declaresType(source []byte) bool {
	for line := range bytes.Lines(source) {
		if bytes.HasPrefix(bytes.TrimLeft(line, " \t"), []byte("type")) {
			return true
		}
	}
	return false
}

func (idx *index) add(file *ast.File) {
	previous := file.Name.End()
	for _, decl := range file.Decls {
		if group, ok := decl.(*ast.GenDecl); ok && group.Tok == token.TYPE {
			for _, spec := range group.Specs {
				if spec, ok := spec.(*ast.TypeSpec); ok {
					idx.types[spec.Name.Name] = declaration{
						spec: spec, file: file, begin: spec.Pos(), previous: previous,
					}
				}
				previous = spec.End()
			}
		}
		previous = decl.End()
	}
}

// comments returns the lines of every comment between the declaration and the
// code before it. Markers often sit in a block of their own above the doc comment.
func (d declaration) comments() []string {
	return lines(commentsIn(d.file, d.previous, d.begin))
}

func commentsIn(file *ast.File, from, to token.Pos) []*ast.CommentGroup {
	var groups []*ast.CommentGroup
	for _, group := range file.Comments {
		if from <= group.Pos() && group.End() <= to {
			groups = append(groups, group)
		}
	}
	return groups
}

func lines(groups []*ast.CommentGroup) []string {
	var all []string
	for _, group := range groups {
		all = append(all, strings.Split(group.Text(), "\n")...)
	}
	return all
}
