package deepcopy

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/ast/astutil"

	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
)

// verify type-checks the generated files, to find what the generator lets pass: it calls
// DeepCopyInto on any struct, such as time.Time, whether or not there is such a method.
func verify(program *source.Program, targets Targets, files map[string][]byte) error {
	added := map[string]*ast.File{}
	for path := range targets {
		name := filepath.Join(program.Package(path).Dir, load.DeepcopyFile)
		file, err := parser.ParseFile(program.Fset, name, files[name], parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		added[path] = file
	}
	errs, info, err := program.CheckAdded(added)
	if err != nil {
		return err
	}

	var faults source.Faults
	for path, file := range added {
		pkg := program.Package(path)
		for _, err := range errs[path] {
			enclosing, _ := astutil.PathEnclosingInterval(file, err.Pos, err.Pos)
			holder, copied := culprits(enclosing)
			switch {
			case holder == "":
				faults.Addf(program.Fset.Position(pkg.Syntax[0].Package), "deepcopy: the methods would not compile: %s",
					err.Msg)
			case copied == nil:
				faults.Addf(position(pkg, holder),
					"deepcopy: type %s: its methods would not compile: %s; write them by hand", holder, err.Msg)
			default:
				held := info.TypeOf(copied)
				if pointer, ok := types.Unalias(held).(*types.Pointer); ok {
					held = pointer.Elem()
				}
				faults.Addf(position(pkg, holder), "deepcopy: type %s holds %s, which has no deepcopy methods; %s",
					holder, spell(held, path),
					remedy(program, targets, source.Name{Package: path, Name: holder}, held))
			}
		}
	}
	return faults.Err()
}

// culprits takes the nodes around an error, the innermost first. It returns the type whose
// method they are in, and the value whose deepcopy method the statement calls, if any.
func culprits(enclosing []ast.Node) (holder string, copied ast.Expr) {
	var statement ast.Stmt
	for _, node := range enclosing {
		switch node := node.(type) {
		case ast.Stmt:
			if statement == nil {
				statement = node
			}
		case *ast.FuncDecl:
			holder = strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*")
		}
	}
	switch statement.(type) {
	case *ast.ExprStmt, *ast.AssignStmt:
		for node := range ast.Preorder(statement) {
			if method, ok := node.(*ast.SelectorExpr); ok && strings.HasPrefix(method.Sel.Name, "DeepCopy") {
				return holder, method.X
			}
		}
	}
	return holder, nil
}

// spell writes t as the package with the given import path would.
func spell(t types.Type, from string) string {
	return types.TypeString(t, func(pkg *types.Package) string {
		if pkg.Path() == from {
			return ""
		}
		return pkg.Name()
	})
}

// remedy says what to do about a type that holds one without deepcopy methods.
func remedy(program *source.Program, targets Targets, holder source.Name, held types.Type) string {
	byHand := fmt.Sprintf("write DeepCopyInto for %s by hand", holder.Name)
	named, ok := types.Unalias(held).(*types.Named)
	switch {
	case types.IsInterface(held):
		return "use a concrete type, or " + byHand
	case !ok:
		return "declare it as an exported type"
	case named.TypeArgs() != nil:
		return fmt.Sprintf("hold a type that is defined from it, as in \"type Name %s\", "+
			"or write DeepCopyInto and DeepCopy for %s by hand",
			spell(held, holder.Package), named.Obj().Name())
	case named.String() == "time.Time":
		return "use metav1.Time"
	}
	path := named.Obj().Pkg().Path()
	switch _, isTarget := targets[path]; {
	case !source.IsEditable(program.Package(path)):
		return "use a type that has them, or " + byHand
	case !named.Obj().Exported():
		return "export it, or " + byHand
	case isTarget:
		return fmt.Sprintf("remove the marker that turns them off, or write DeepCopyInto and DeepCopy for %s by hand",
			named.Obj().Name())
	}
	return fmt.Sprintf("add \"- {package: %s, deepcopy: true}\" to resources", path)
}
