package templates_test

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"strings"
	"testing"

	"github.com/reconcilergen/reconciler-gen/templates"
)

func describe(kinds ...templates.Kind) templates.Package {
	return templates.Package{Name: "webv1", APIPath: "example.com/api/v1", OutputPath: "example.com/generated", Kinds: kinds}
}

var (
	secret     = templates.Type{APIPath: "k8s.io/api/core/v1", Version: "v1", Kind: "Secret"}
	deployment = templates.Type{APIPath: "k8s.io/api/apps/v1", Group: "apps", Version: "v1", Kind: "Deployment"}
)

// withControllers declares a controller for each kind of p, which owns the given types and reads Secrets.
func withControllers(p templates.Package, owns ...templates.Type) templates.Package {
	for _, kind := range p.Kinds {
		p.Controllers = append(p.Controllers, templates.Controller{
			Operator: "web-operator",
			For:      templates.Type{APIPath: p.APIPath, Group: "web.example.com", Version: "v1", Kind: kind},
			Owns:     owns,
			Reads:    []templates.Type{secret},
		})
	}
	return p
}

func render(t *testing.T, p templates.Package) []templates.File {
	t.Helper()
	files, err := p.Render()
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func parse(t *testing.T, fset *token.FileSet, file templates.File) *ast.File {
	t.Helper()
	parsed, err := parser.ParseFile(fset, file.Path, file.Source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// kindFile returns a kind's file of reconcilers.
func kindFile(t *testing.T, omitContext bool) templates.File {
	t.Helper()
	p := describe("ValidatingAdmissionPolicyBinding")
	p.OmitContext = omitContext
	files := map[string]templates.File{}
	for _, file := range render(t, p) {
		files[file.Path] = file
	}
	return files["webv1ctrl/zz_generated.validatingadmissionpolicybinding.go"]
}

func TestAKindTakesAtMostNinetyLines(t *testing.T) {
	const markerLines = 2 // "Code generated" and a blank line, which the generator adds.
	for _, omitContext := range []bool{false, true} {
		ctrl := kindFile(t, omitContext)
		if lines := markerLines + bytes.Count(ctrl.Source, []byte("\n")); lines > 90 || len(ctrl.Source) == 0 {
			t.Errorf("with OmitContext %v, a kind takes %d lines", omitContext, lines)
		}
	}
}

func TestAKindsCodeHoldsNoLogic(t *testing.T) {
	for _, omitContext := range []bool{false, true} {
		p := withControllers(describe("Website"), deployment)
		p.OmitContext = omitContext
		fset := token.NewFileSet()
		for _, file := range render(t, p) {
			if !strings.Contains(file.Path, "website") {
				continue
			}
			for node := range ast.Preorder(parse(t, fset, file)) {
				switch node.(type) {
				case *ast.BlockStmt, *ast.ReturnStmt, *ast.ExprStmt:
				case ast.Stmt, *ast.TypeAssertExpr, *ast.BinaryExpr:
					t.Errorf("%s: %T is more than forwarding", fset.Position(node.Pos()), node)
				}
			}
		}
	}
}

// The type checker is the judge, on pairs of kinds made of the words in generated names.
func TestClashesAreExactlyThePairsThatWouldNotCompile(t *testing.T) {
	kinds := []templates.Kind{"FOO", "Food"}
	for word := range strings.FieldsSeq("New Mock NewMock Deletion Reconcile Reconciler Finalize Finalizer Funcs Loop ReconcileLoop Run Call Name MockRecorder " +
		"Objects Reader Render Renderer Observing Finalizing Controller InMemory") {
		kinds = append(kinds, templates.Kind(word), templates.Kind(word+"Foo"), templates.Kind("Foo"+word))
	}
	for _, kind := range kinds {
		p := withControllers(describe("Foo", kind))
		if clashes, redeclared := p.Clashes(), redeclares(t, render(t, p)); (len(clashes) > 0) != redeclared {
			t.Errorf("Foo and %s: clashes are %v, but redeclaring is %v", kind, clashes, redeclared)
		}
	}
}

func redeclares(t *testing.T, files []templates.File) bool {
	t.Helper()
	fset := token.NewFileSet()
	paths, packages := map[string]bool{}, map[string][]*ast.File{}
	for _, file := range files {
		paths[file.Path] = true
		packages[path.Dir(file.Path)] = append(packages[path.Dir(file.Path)], parse(t, fset, file))
	}
	found := len(paths) < len(files)
	// With no importer there are other errors, which do not hide these.
	checker := types.Config{Error: func(err error) { found = found || strings.Contains(err.Error(), "redeclared") }}
	for name, files := range packages {
		_, _ = checker.Check(name, fset, files, nil)
	}
	return found
}
