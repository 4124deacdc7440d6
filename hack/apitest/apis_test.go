package apitest

import (
	"go/types"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/go/packages"

	"github.com/reconcilergen/reconciler-gen/hack/internal/scratch"
)

func TestEveryKindOfWellKnownAPIsCompiles(t *testing.T) {
	m := scratch.New(t)
	apis := append(m.BuiltInPackages(t),
		"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1",
		"sigs.k8s.io/gateway-api/apis/v1",
		"sigs.k8s.io/gateway-api/apis/v1beta1",
	)
	m.Configure(t, apis)
	m.Generate(t)

	got := generatedKinds(t, m)
	if diff := cmp.Diff(compiledKinds(t, m, apis), got); diff != "" {
		t.Errorf("kinds (-by the compiler +generated):\n%s", diff)
	}
	for kind, want := range map[string]bool{
		"k8s.io/api/core/v1.Pod":                       true,
		"sigs.k8s.io/gateway-api/apis/v1beta1.Gateway": true,
		"k8s.io/api/core/v1.Binding":                   false,
		"k8s.io/api/autoscaling/v1.Scale":              false,
		"k8s.io/api/authentication/v1.TokenReview":     false,
	} {
		if slices.Contains(got, kind) != want {
			t.Errorf("%s: generated is %v, want %v", kind, !want, want)
		}
	}
	m.Run(t, "go", "vet", "./...")
}

var (
	apiImport = regexp.MustCompile(`(?m)^\t\w+ "(.+)"$`)
	loopKind  = regexp.MustCompile(`reconcile\.NewLoop\[\w+\.(\w+)\]`)
)

func generatedKinds(t *testing.T, m scratch.Module) []string {
	t.Helper()
	var kinds []string
	for _, file := range m.KindFiles(t, "*") {
		source := scratch.Read(t, file)
		kinds = append(kinds, apiImport.FindStringSubmatch(source)[1]+"."+loopKind.FindStringSubmatch(source)[1])
	}
	slices.Sort(kinds)
	return kinds
}

// compiledKinds finds the kinds by their methods, which the generator never sees.
func compiledKinds(t *testing.T, m scratch.Module, apis []string) []string {
	t.Helper()
	var kinds []string
	for _, pkg := range loadTypes(t, m, apis...) {
		has := func(typeName, method string) bool {
			declared := pkg.Types.Scope().Lookup(typeName)
			return declared != nil && types.NewMethodSet(types.NewPointer(declared.Type())).Lookup(nil, method) != nil
		}
		for _, name := range pkg.Types.Scope().Names() {
			if has(name, "GetObjectKind") && has(name, "GetFinalizers") && has(name+"List", "GetContinue") {
				kinds = append(kinds, pkg.PkgPath+"."+name)
			}
		}
	}
	slices.Sort(kinds)
	return kinds
}

func loadTypes(t *testing.T, m scratch.Module, patterns ...string) []*packages.Package {
	t.Helper()
	pkgs, err := packages.Load(&packages.Config{Dir: string(m), Mode: packages.NeedName | packages.NeedTypes}, patterns...)
	if err != nil || packages.PrintErrors(pkgs) > 0 {
		t.Fatalf("loading %v failed: %v", patterns, err)
	}
	return pkgs
}
