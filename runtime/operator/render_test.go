package operator_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
)

const (
	owners = `apiVersion: test.example.com/v1
kind: Widget
metadata: {name: first}
spec: {text: "a: b", secret: input}
---
---
apiVersion: test.example.com/v1
kind: Widget
metadata: {name: second, namespace: team}
`
	input = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "input"}, "stringData": {"password": "hunter2"}}`
)

func TestRenderPrintsEachOwnersObjects(t *testing.T) {
	const want = `# Widget default/first
---
apiVersion: v1
data:
  text: 'a: b'
kind: ConfigMap
metadata:
  name: first
---
apiVersion: v1
data:
  password: (hidden)
kind: Secret
metadata:
  name: first-copy
# Widget team/second
---
apiVersion: v1
data:
  text: ""
kind: ConfigMap
metadata:
  name: second
`
	for name, text := range map[string]string{"plain": owners, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(owners, "\n", "\r\n")} {
		got := execute(t, input, []string{"render", writeFile(t, "owners.yaml", text), "-"}, controllerOf(copies))
		if diff := cmp.Diff(output{stdout: want}, got, cmp.AllowUnexported(output{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestRenderGivesAClusterScopedOwnerNoNamespace(t *testing.T) {
	declaration := binding.Declaration{
		Operator: "test-operator", Name: "node",
		For:  binding.KindOf[corev1.Node, corev1.NodeList]("", "v1").WithoutNamespace(),
		Owns: []binding.Kind{binding.KindOf[corev1.Secret, corev1.SecretList]("", "v1")},
	}
	var handler binding.Handler[*corev1.Node]
	handler.Render = func(ctx context.Context, node client.Object, read binding.Reader) ([]client.Object, error) {
		if node.GetNamespace() != "" {
			t.Errorf("the owner is in the namespace %s", node.GetNamespace())
		}
		_, err := binding.Get[corev1.Secret](ctx, read, client.ObjectKey{Namespace: "default", Name: "input"})
		return nil, err
	}
	files := writeFile(t, "node.yaml", "{apiVersion: v1, kind: Node, metadata: {name: worker}}")
	got := execute(t, input, []string{"render", files, "-"}, operator.NewController(declaration, operator.Options{}, handler))
	if diff := cmp.Diff(output{stdout: "# Node worker\n"}, got, cmp.AllowUnexported(output{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRenderHidesSecretsAndTheAppliersNotes(t *testing.T) {
	manifests, err := apply.Decode(strings.NewReader(input))
	if err != nil {
		t.Fatal(err)
	}
	controller := controllerOf(render(func(context.Context, *widget, reader) (objects, error) {
		copied := secret("copied", "hunter2")
		copied.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: input}
		web := apply.Keep(deployment("web", "app:1"))
		web.Spec.Template.Annotations = web.Annotations
		return objects{Secrets: []*corev1.Secret{apply.CreateOnly(copied)}, Manifests: []client.Object{manifests[0], web}}, nil
	}))
	got := execute(t, owners, []string{"render", "-"}, controller)
	got.expect(t, 0, "reconciler-gen.dev/create-only", "name: input", "apiVersion: apps/v1")
	for _, unwanted := range []string{"hunter2", "aHVudGVyMg", "reconciler-gen.dev/explicit", "status"} {
		if strings.Contains(got.stdout, unwanted) {
			t.Errorf("%q is in:\n%s", unwanted, got.stdout)
		}
	}
	if _, kept := manifests[0].(interface{ UnstructuredContent() map[string]any }).UnstructuredContent()["stringData"]; !kept {
		t.Error("printing changed the renderer's object")
	}
}

func TestRenderNamesWhatItCannotRead(t *testing.T) {
	for text, words := range map[string]string{
		owners: "Widget default/first: spec.secret: Secret default/input does not exist: add it to the files",
		strings.Replace(owners, `"a: b"`, "2", 1): "spec.text of type string",
		"kind: [open": "reading ",
		strings.Replace(owners, "text:", "txet:", 1):                       `unknown field "spec.txet"`,
		strings.Replace(owners, "/v1", "/v1alpha1", 1):                     "only a cluster can convert",
		owners + "---\n" + strings.Replace(input, "stringData", "data", 1): "reading Secret default/input",
	} {
		got := execute(t, "", []string{"render", writeFile(t, "bad.yaml", text)}, controllerOf(copies))
		if got.expect(t, 2, "bad.yaml", words); got.stdout != "" || strings.Contains(got.stderr, "hunter2") {
			t.Errorf("a failed run printed:\n%s%s", got.stdout, got.stderr)
		}
	}
	execute(t, input, []string{"render", "-"}, controllerOf(copies)).expect(t, 2, "no object of the kinds [Widget.test.example.com]")
	execute(t, "", []string{"render", filepath.Join(t.TempDir(), "absent.yaml")}, controllerOf(copies)).expect(t, 2, "absent.yaml: no such file")
	panics := render(func(context.Context, *widget, reader) (objects, error) { panic("out of range") })
	execute(t, owners, []string{"render", "-"}, controllerOf(panics)).expect(t, 2, "Widget team/second: the renderer panicked: out of range")
}
