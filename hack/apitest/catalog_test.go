package apitest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/reconcilergen/reconciler-gen/hack/internal/scratch"
)

var stableVersion = regexp.MustCompile(`^v\d+$`)

// The generator has its own list of these kinds. This test fails when k8s.io/api gains one.
func TestControllerCanOwnEveryStableKind(t *testing.T) {
	var kinds, resources []string
	for gvk, goType := range scheme.Scheme.AllKnownTypes() {
		name := gvk.Kind + "." + cmp.Or(gvk.Group, "core")
		watchable := scheme.Scheme.Recognizes(gvk.GroupVersion().WithKind(gvk.Kind+"List")) && gvk.Kind != "ComponentStatus"
		if watchable && stableVersion.MatchString(gvk.Version) && strings.HasPrefix(goType.PkgPath(), "k8s.io/api/") && !slices.Contains(kinds, name) {
			plural, _ := meta.UnsafeGuessKindToResource(gvk)
			kinds, resources = append(kinds, name), append(resources, plural.Resource)
		}
	}

	m := scratch.New(t)
	m.Write(t, "codegen.yaml", "operator: all\ncontrollers: [{for: Namespace, owns: ["+strings.Join(kinds, ", ")+"]}]")
	m.Generate(t)
	m.Run(t, "go", "vet", "./...")
	role := scratch.Read(t, m.Path("config/role.yaml"))
	for _, resource := range resources {
		if !regexp.MustCompile(`[\[ ]` + resource + `[,\]]`).MatchString(role) {
			t.Errorf("the role lacks %s:\n%s", resource, role)
		}
	}
}
