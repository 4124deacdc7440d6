package deepcopy

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"

	"golang.org/x/tools/go/packages"
)

// typeCheck finds what the generator lets pass: it calls DeepCopyInto on any
// struct of another package, such as time.Time, whether or not there is one.
func typeCheck(ctx context.Context, dir string, importPaths []string, files map[string][]byte) error {
	pkgs, err := packages.Load(&packages.Config{
		Context: ctx,
		Dir:     dir,
		Mode:    packages.LoadTypes | packages.NeedSyntax | packages.NeedDeps,
		Overlay: files,
		// Checking the bodies of others' functions would take most of the time.
		ParseFile: func(fset *token.FileSet, name string, source []byte) (*ast.File, error) {
			file, err := parser.ParseFile(fset, name, source, parser.SkipObjectResolution)
			if _, ours := files[name]; !ours && file != nil {
				for _, decl := range file.Decls {
					if function, ok := decl.(*ast.FuncDecl); ok {
						function.Body = nil
					}
				}
			}
			return file, err
		},
	}, importPaths...)
	if err != nil {
		return err
	}
	for _, pkg := range pkgs {
		for _, fault := range pkg.TypeErrors {
			if _, ours := files[fault.Fset.Position(fault.Pos).Filename]; ours {
				return fmt.Errorf("the methods for %s would not compile: %s; %s", pkg.PkgPath, fault.Msg, advice)
			}
		}
	}
	return nil
}
