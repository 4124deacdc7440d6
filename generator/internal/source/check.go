package source

import (
	"bytes"
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"k8s.io/gengo/v2"
	"sigs.k8s.io/controller-tools/pkg/loader"
)

// Check fills in the Syntax, Types and TypesInfo of the roots, and of the packages that
// their types are made from. It fails if a root's type names one that does not exist.
// Other errors are expected, since the deepcopy methods are missing.
func (p *Program) Check() error {
	if err := p.parse(); err != nil {
		return err
	}
	c := newChecker(p.Fset, p.packages, p.syntax)
	c.info.Defs, c.info.Uses = map[*ast.Ident]types.Object{}, map[*ast.Ident]types.Object{}
	for pkg, files := range p.syntax {
		pkg.Fset, pkg.Syntax, pkg.Types, pkg.TypesInfo = p.Fset, files, c.check(pkg), c.info
	}

	var faults Faults
	for _, path := range p.request.Roots {
		root := p.packages[path]
		for _, err := range c.errors[root] {
			if strings.HasPrefix(err.Msg, "undefined: ") && inTypeDeclaration(root.Syntax, err.Pos) {
				faults = append(faults, Fault{p.Fset.Position(err.Pos), err.Msg})
			}
		}
	}
	return faults.Err()
}

func inTypeDeclaration(files []*ast.File, pos token.Pos) bool {
	return slices.ContainsFunc(files, func(file *ast.File) bool {
		return slices.ContainsFunc(file.Decls, func(decl ast.Decl) bool {
			group, ok := decl.(*ast.GenDecl)
			return ok && group.Tok == token.TYPE && group.Pos() <= pos && pos < group.End()
		})
	})
}

// CheckAdded type-checks the program as the compiler will see it: with the files that
// other generators wrote, and with one more file in some packages, given by import path.
// It returns the errors in each added file. It follows [Program.Check], and changes nothing.
func (p *Program) CheckAdded(added map[string]*ast.File) (map[string][]types.Error, *types.Info, error) {
	syntax := map[*loader.Package][]*ast.File{}
	for pkg, files := range p.syntax {
		hidden, err := p.parseFiles(p.ignoredFiles(pkg), func(content []byte) bool {
			return bytes.Contains(content, []byte("!"+gengo.StdBuildTag)) &&
				bytes.Contains(content, []byte(") DeepCopy"))
		})
		if err != nil {
			return nil, nil, err
		}
		syntax[pkg] = slices.Concat(files, hidden)
		if added[pkg.ID] != nil {
			syntax[pkg] = append(syntax[pkg], added[pkg.ID])
		}
	}
	c := newChecker(p.Fset, p.packages, syntax)
	c.withBodies = func(pkg *loader.Package) bool { return added[pkg.ID] != nil }

	errs := map[string][]types.Error{}
	for path, file := range added {
		c.check(p.packages[path])
		for _, err := range c.errors[p.packages[path]] {
			if file.FileStart <= err.Pos && err.Pos <= file.FileEnd {
				errs[path] = append(errs[path], err)
			}
		}
	}
	return errs, c.info, nil
}

// checker type-checks the packages that have been parsed, each at its first import.
type checker struct {
	fset       *token.FileSet
	packages   map[string]*loader.Package
	syntax     map[*loader.Package][]*ast.File
	withBodies func(*loader.Package) bool

	info    *types.Info
	checked map[*loader.Package]*types.Package
	errors  map[*loader.Package][]types.Error
}

func newChecker(
	fset *token.FileSet, packages map[string]*loader.Package, syntax map[*loader.Package][]*ast.File,
) *checker {
	return &checker{
		fset:       fset,
		packages:   packages,
		syntax:     syntax,
		withBodies: func(*loader.Package) bool { return false },
		info:       &types.Info{Types: map[ast.Expr]types.TypeAndValue{}},
		checked:    map[*loader.Package]*types.Package{},
		errors:     map[*loader.Package][]types.Error{},
	}
}

func (c *checker) check(pkg *loader.Package) *types.Package {
	if c.checked[pkg] == nil {
		c.checked[pkg] = types.NewPackage(pkg.PkgPath, pkg.Name)
		config := &types.Config{
			Importer:         c,
			Sizes:            pkg.TypesSizes,
			IgnoreFuncBodies: !c.withBodies(pkg),
			Error: func(err error) {
				if err, ok := errors.AsType[types.Error](err); ok {
					c.errors[pkg] = append(c.errors[pkg], err)
				}
			},
		}
		_ = types.NewChecker(config, c.fset, c.checked[pkg], c.info).Files(c.syntax[pkg]) // Error has had them all.
	}
	return c.checked[pkg]
}

var errNotParsed = errors.New("no API type needs it")

// Import fails for a package that was not parsed. The type checker then lets every use of it pass.
func (c *checker) Import(path string) (*types.Package, error) {
	switch pkg := c.packages[path]; {
	case path == "unsafe":
		return types.Unsafe, nil
	case pkg == nil:
		return nil, errNotParsed
	case c.syntax[pkg] == nil:
		return types.NewPackage(path, pkg.Name), errNotParsed
	default:
		return c.check(pkg), nil
	}
}
