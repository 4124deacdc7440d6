package catalog_test

import (
	"slices"
	"testing"

	"github.com/reconcilergen/reconciler-gen/generator/internal/catalog"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
)

func TestBuiltinKindsHaveTheScopeThatTheirSourceGives(t *testing.T) {
	kinds := catalog.Builtin()
	var paths []string
	for _, kind := range kinds {
		paths = append(paths, kind.APIPath)
	}
	paths = slices.Compact(paths)
	pkgs, err := load.New(".").Load(t.Context(), paths...)
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range kinds {
		pkg := pkgs[slices.Index(paths, kind.APIPath)]
		if _, err := pkg.Kinds(t.Context()); err != nil {
			t.Fatal(err)
		}
		want := slices.Contains(pkg.Markers(string(kind.Kind)), "+genclient:nonNamespaced")
		if kind.ClusterScoped != want {
			t.Errorf("%s: ClusterScoped is %t, want %t", kind.Kind, kind.ClusterScoped, want)
		}
	}
}
