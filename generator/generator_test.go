package generator_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconcilergen/reconciler-gen/generator"
)

// The checked-in output is golden: this test holds the generator to it, and the
// module's own build compiles it.
func TestCheckedInOutputIsUpToDate(t *testing.T) {
	var out strings.Builder
	config := filepath.Join(repositoryRoot(t), "codegen.yaml")
	if status := generator.Run(t.Context(), []string{"check", "--config", config}, &out, &out); status != 0 {
		t.Errorf("check exited with %d; run go generate ./...\n%s", status, &out)
	}
}

func TestCommandLinksNoKubernetesClient(t *testing.T) {
	deps := run(t, ".", nil, "go", "list", "-deps", "./cmd/reconciler-gen")
	if !strings.Contains(deps, "github.com/dave/jennifer/jen") {
		t.Fatalf("these are not the generator's dependencies:\n%s", deps)
	}
	for dep := range strings.FieldsSeq(deps) {
		if dep == "k8s.io/api/admissionregistration/v1" {
			continue // controller-tools makes webhooks of its types.
		}
		for _, heavy := range []string{"k8s.io/client-go", "sigs.k8s.io/controller-runtime", "k8s.io/api/", modulePath + "/runtime"} {
			if strings.HasPrefix(dep, heavy) {
				t.Errorf("the generator links %s, which slows a user's first build", dep)
			}
		}
	}
}
