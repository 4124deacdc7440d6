package load

import (
	"bytes"
	"go/ast"
	"go/types"
	"strings"
)

// HasMethod reports whether the package declares a method on the named type, or on a pointer to that type.
func (p *Package) HasMethod(typeName, method string) (bool, error) {
	files, err := p.parse(func(_ string, source []byte) bool { return bytes.Contains(source, []byte(") "+method+"(")) })
	for _, file := range files {
		for _, decl := range file.Decls {
			f, ok := decl.(*ast.FuncDecl)
			if !ok || f.Name.Name != method || f.Recv.NumFields() != 1 {
				continue
			}
			if strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*") == typeName {
				return true, nil
			}
		}
	}
	return false, err
}
