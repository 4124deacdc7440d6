package apitest

import (
	"fmt"
	"go/types"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reconcilergen/reconciler-gen/hack/internal/scratch"
)

func TestMocksStandInForMockgens(t *testing.T) {
	mockgen := scratch.Build(t, scratch.Mockgen)
	for _, context := range []bool{true, false} {
		t.Run(fmt.Sprint("context ", context), func(t *testing.T) {
			m := scratch.New(t)
			m.Write(t, "codegen.yaml", fmt.Sprintf("context: %v\nresources: [{package: k8s.io/api/core/v1, kinds: [Secret, Pod]}]", context))
			m.Generate(t)
			m.Mockgen(t, mockgen, "corev1")()

			theirs := exportedAPI(loadTypes(t, m, "./mockgen/corev1mock")[0].Types)
			ours := exportedAPI(loadTypes(t, m, "./generated/corev1mock")[0].Types)
			if diff := cmp.Diff(theirs, ours); diff != "" || len(ours) == 0 {
				t.Errorf("exported API (-mockgen +ours):\n%s", diff)
			}

			if context {
				for _, dir := range []string{"mockgen", "generated"} {
					m.Write(t, dir+"/corev1mock/behaviour_test.go", scratch.Read(t, "testdata/behaviour_test.go"))
					m.Run(t, "go", "test", "./"+dir+"/corev1mock")
				}
			}
		})
	}
}

// exportedAPI lists all that another package can use, promoted methods included.
func exportedAPI(pkg *types.Package) []string {
	var api []string
	for _, name := range pkg.Scope().Names() {
		declared := pkg.Scope().Lookup(name)
		if !declared.Exported() {
			continue
		}
		self := types.NewPointer(declared.Type())
		describe := func(member types.Object) {
			if member.Exported() {
				api = append(api, fmt.Sprintf("%s: %s %s", name, member.Name(), spell(member.Type(), self, pkg)))
			}
		}
		structure, ok := declared.Type().Underlying().(*types.Struct)
		if !ok {
			describe(declared)
			continue
		}
		api = append(api, name+": struct")
		for field := range structure.Fields() {
			describe(field)
		}
		for method := range types.NewMethodSet(self).Methods() {
			describe(method.Obj())
		}
	}
	return api
}

// spell leaves out what a caller cannot depend on: the names of parameters, and
// whether a method calls its own type by an alias.
func spell(t, self types.Type, pkg *types.Package) string {
	signature, ok := t.(*types.Signature)
	switch {
	case types.Identical(t, self):
		return "self"
	case !ok:
		return types.TypeString(t, types.RelativeTo(pkg))
	}
	list := func(tuple *types.Tuple) string {
		var spelt []string
		for v := range tuple.Variables() {
			spelt = append(spelt, spell(v.Type(), self, pkg))
		}
		return strings.Join(spelt, ", ")
	}
	return fmt.Sprintf("func(%s) (%s), variadic %v", list(signature.Params()), list(signature.Results()), signature.Variadic())
}
