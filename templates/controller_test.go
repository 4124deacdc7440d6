package templates_test

import (
	"go/ast"
	"go/token"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/imports"

	"github.com/reconcilergen/reconciler-gen/templates"
)

// members returns the names of the fields or methods of the type called name.
func members(t *testing.T, files []templates.File, name string) string {
	t.Helper()
	var names []string
	for _, file := range files {
		for node := range ast.Preorder(parse(t, token.NewFileSet(), file)) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok || spec.Name.Name != name {
				continue
			}
			ast.Inspect(spec, func(node ast.Node) bool {
				field, ok := node.(*ast.Field)
				if ok {
					names = append(names, field.Names[0].Name)
				}
				return !ok
			})
		}
	}
	return strings.Join(names, " ")
}

func TestEveryOwnedKindGetsNamesOfItsOwn(t *testing.T) {
	for _, test := range []struct{ owns, fields, methods string }{
		{"", "Manifests", "GetSecret ListSecrets"},
		{
			"Ingress.a NetworkPolicy.a Gateway.a Endpoints Prometheus.a",
			"Ingresses NetworkPolicies Gateways Endpoints Prometheuses Manifests",
			"GetIngress ListIngresses GetNetworkPolicy ListNetworkPolicies GetGateway ListGateways " +
				"GetEndpoints ListEndpoints GetPrometheus ListPrometheuses GetSecret ListSecrets",
		},
		{
			"Service Service.serving.knative.dev", "Services ServingServices Manifests",
			"GetService ListServices GetServingService ListServingServices GetSecret ListSecrets",
		},
		{"Secret.3scale.net", "ScaleSecrets Manifests", "GetScaleSecret ListScaleSecrets GetSecret ListSecrets"},
		{
			"Gateway.networking.istio.io Gateway.networking.x-k8s.io",
			"NetworkingIstioIoGateways NetworkingXK8sIoGateways Manifests",
			"GetNetworkingIstioIoGateway ListNetworkingIstioIoGateways " +
				"GetNetworkingXK8sIoGateway ListNetworkingXK8sIoGateways GetSecret ListSecrets",
		},
		{"Manifest.work.io", "WorkManifests Manifests", "GetWorkManifest ListWorkManifests GetSecret ListSecrets"},
		{
			"Setting.a Settings.a", "Setting_1s Settings_2s Manifests",
			"GetSetting_1 ListSetting_1s GetSettings_2 ListSettings_2s GetSecret ListSecrets",
		},
	} {
		var owns []templates.Type
		for name := range strings.FieldsSeq(test.owns) {
			kind, group, _ := strings.Cut(name, ".")
			owns = append(owns, templates.Type{APIPath: "example.com/apis" + group, Group: group, Version: "v1", Kind: templates.Kind(kind)})
		}
		files := render(t, withControllers(describe("Website"), owns...))
		if got := members(t, files, "WebsiteObjects"); got != test.fields {
			t.Errorf("owning %q gives the fields %q, want %q", test.owns, got, test.fields)
		}
		if got := members(t, files, "WebsiteReader"); got != test.methods {
			t.Errorf("owning %q gives the methods %q, want %q", test.owns, got, test.methods)
		}
	}
}

func TestAKindThatIsOwnedAndReadHasItsMethodsOnce(t *testing.T) {
	files := render(t, withControllers(describe("Website"), secret, deployment))
	if got, want := members(t, files, "WebsiteReader"), "GetSecret ListSecrets GetDeployment ListDeployments"; got != want {
		t.Errorf("the methods are %q, want %q", got, want)
	}
}

func TestGoimportsChangesNothing(t *testing.T) {
	for _, module := range []string{"example.com/operator", "operator"} {
		p := templates.Package{Name: "webv1", APIPath: module + "/api/v1", OutputPath: module + "/generated", Kinds: []templates.Kind{"Website"}}
		for _, file := range render(t, withControllers(p, deployment)) {
			want, err := imports.Process(file.Path, file.Source, &imports.Options{FormatOnly: true, Comments: true, TabIndent: true, TabWidth: 8})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), string(file.Source)); diff != "" {
				t.Errorf("%s in module %s (-goimports +ours):\n%s", file.Path, module, diff)
			}
		}
	}
}
