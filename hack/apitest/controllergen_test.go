package apitest

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reconcilergen/reconciler-gen/hack/internal/scratch"
)

func TestCRDsEqualControllerGens(t *testing.T) {
	controllerGen := scratch.Build(t, scratch.ControllerGen)
	for name, packages := range map[string][]string{
		"Gateway API, in two versions": {"sigs.k8s.io/gateway-api/apis/v1", "sigs.k8s.io/gateway-api/apis/v1beta1"},
		"types with special schemas":   {"./api/v1"},
	} {
		t.Run(name, func(t *testing.T) {
			m := scratch.New(t)
			m.Write(t, "api/v1/types.go", scratch.Read(t, "testdata/special_types.go"))
			config, arguments := "resources:\n", []string{"crd:omitToolVersion=true,allowDangerousTypes=true,generateEmbeddedObjectMeta=true", "output:crd:dir=theirs"}
			for _, pkg := range packages {
				config, arguments = config+"- {package: "+pkg+", crds: true}\n", append(arguments, "paths="+pkg)
			}
			m.Write(t, "codegen.yaml", config)
			m.Generate(t)
			m.Run(t, controllerGen, arguments...)

			ours := manifestsIn(t, m, "config")
			if diff := cmp.Diff(manifestsIn(t, m, "theirs"), ours); diff != "" || len(ours) == 0 {
				t.Errorf("CRDs (-controller-gen +ours):\n%s", diff)
			}
		})
	}
}

// intended matches the differences that docs/crds.md lists: the pattern of a quantity, generateName,
// and the content of the special type's Unstructured field. Its group is the text that stays.
var intended = regexp.MustCompile(`(?m)^ +pattern: .*\[KMGTPE\]i.*\n` +
	`|^ +generateName:\n +type: string\n` +
	`|^( +object:\n +type: object\n) +x-kubernetes-preserve-unknown-fields: true\n`)

// manifestsIn returns the files of a folder by name, each from the start of its first document,
// and without the intended differences.
func manifestsIn(t *testing.T, m scratch.Module, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(m.Path(dir))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, entry := range entries {
		_, document, _ := strings.Cut(scratch.Read(t, m.Path(dir+"/"+entry.Name())), "---\n")
		files[entry.Name()] = intended.ReplaceAllString(document, "$1")
	}
	return files
}
