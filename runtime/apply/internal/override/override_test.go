package override_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/override"
)

const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {reconciler-gen.dev/keep: "true"}}
spec:
  replicas: 2
  template: {spec: {containers: [{name: app, image: "app:1"}, {name: log, image: log}]}}
`

func decode[T client.Object](t *testing.T, text string, obj T) T {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

// forms returns a Deployment as a struct without its TypeMeta, and unstructured.
func forms(t *testing.T, text string) []client.Object {
	typed := decode(t, text, &appsv1.Deployment{})
	typed.TypeMeta = metav1.TypeMeta{}
	return []client.Object{typed, decode(t, text, &unstructured.Unstructured{})}
}

func inPod(spec string) string { return "{spec: {template: {spec: " + spec + "}}}" }

func TestBuiltInKindTakesAStrategicMergePatch(t *testing.T) {
	for name, test := range map[string]struct{ patch, from, to string }{
		"nothing":              {},
		"only a comment":       {patch: "# later\n"},
		"null":                 {patch: "null"},
		"JSON":                 {"{\n\t\"spec\": {\"replicas\": 0}\n}", "replicas: 2", "replicas: 0"},
		"a file from Windows":  {"\uFEFF---\r\n---\r\nspec:\r\n  replicas: 3\r\n---\r\n", "replicas: 2", "replicas: 3"},
		"a removal":            {"spec: {replicas: null}", "replicas: 2", ""},
		"its own identity":     {"{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}", "replicas: 2", "replicas: 3"},
		"an annotation":        {"metadata: {annotations: {a: b}}", "annotations: {", "annotations: {a: b, "},
		"one item, by its key": {inPod(`{containers: [{name: app, image: "app:2"}]}`), "app:1", "app:2"},
		"a directive":          {inPod("{containers: [{name: log, $patch: delete}]}"), ", {name: log, image: log}", ""},
	} {
		want, unchanged := forms(t, strings.Replace(web, test.from, test.to, 1)), forms(t, web)
		for i, obj := range forms(t, web) {
			got, err := override.Apply(obj, []byte(test.patch))
			if diff := cmp.Diff(want[i], got) + cmp.Diff(unchanged[i], obj); err != nil || diff != "" {
				t.Errorf("%s, on a %T: error: %v; the result or the argument differs (-want +got):\n%s", name, obj, err, diff)
			}
		}
	}
}

func TestRefusalNamesThePath(t *testing.T) {
	for patch, want := range map[string]string{
		"spec: {replicaz: 3}":                          `unknown field "spec.replicaz"`,
		"spec: {replicaz: null}":                       `unknown field "spec.replicaz"`,
		"spec: {Replicas: 3}":                          `unknown field "spec.Replicas"`,
		"spec: {$ptach: replace}":                      `unknown field "spec.$ptach"`,
		inPod("{containers: [{name: app, imag: x}]}"):  `unknown field "spec.template.spec.containers[0].imag"`,
		inPod("{containers: [{name: a}, {image: x}]}"): "spec.template.spec.containers[1]: ",
		inPod("{containers: [null]}"):                  "spec.template.spec.containers[0]: the item is empty",
		inPod("{containers: {name: app}}"):             "spec.template.spec.containers: ",
		"spec: {replicas: three}":                      "spec.replicas: ",
		"spec: {$patch: erase}":                        "spec.$patch: ",

		inPod("{containers: [{name: app, resources: {limits: {cpu: 1, memory: 1GB}}}]}"): "containers[0].resources.limits.memory: quantities must",
		inPod("{$setElementOrder/containers: [1], containers: [{name: app}]}"):           "spec.template.spec",

		"kind: StatefulSet":                                           "kind: it is Deployment",
		"kind: [Deployment]":                                          "kind: it is Deployment",
		"apiVersion: apps/v2":                                         "apiVersion: it is apps/v1",
		"metadata: {name: other}":                                     "metadata.name: an override may not change it",
		"metadata: {namespace: kube-system}":                          "metadata.namespace: ",
		"metadata: {finalizers: [a/b]}":                               "metadata.finalizers: ",
		"metadata: {ownerReferences: [{uid: a, name: a}]}":            "metadata.ownerReferences: ",
		"metadata: {labels: {reconciler-gen.dev/set: a}}":             "metadata.labels[reconciler-gen.dev/set]: ",
		"metadata: {annotations: {reconciler-gen.dev/adopt: 'true'}}": "metadata.annotations[reconciler-gen.dev/adopt]: ",
		"metadata: {annotations: {Reconciler-Gen.dev/hook: Skip}}":    "metadata.annotations[Reconciler-Gen.dev/hook]: ",
		"metadata: {annotations: null}":                               "metadata.annotations[reconciler-gen.dev/keep]: ",
		"metadata: {annotations: {$patch: replace}}":                  "metadata.annotations[reconciler-gen.dev/keep]: ",
		"$patch: delete":                                              "metadata.name: ",
		"status: {replicas: 1}":                                       "status: ",

		`[{"op": "remove", "path": "/spec"}]`: "must have the shape of the object",
		`{"spec": {}, "spec": {}}`:            `duplicate field "spec"`,
		"spec: {}\nspec: {}":                  `"spec" already`,
		"spec: {}\n---\nspec: {}":             "more than one document",
		"a: &a x\nb: *a":                      "aliases",
		"spec: {":                             "yaml: ",
		strings.Repeat(" ", 64<<10+1):         "limit of 64 KiB",
	} {
		for _, obj := range forms(t, web) {
			got, err := override.Apply(obj, []byte(patch))
			if got != nil || err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), `override of Deployment "web": `) {
				t.Errorf("%.80q on a %T gives the error %v, want %q and no object", patch, obj, err, want)
			}
		}
	}
}

type Fleet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              corev1.PodSpec `json:"spec"`
}

func (f *Fleet) DeepCopyObject() runtime.Object {
	return &Fleet{f.TypeMeta, *f.DeepCopy(), *f.Spec.DeepCopy()}
}

func TestCustomKindTakesAJSONMergePatch(t *testing.T) {
	const head = "{apiVersion: example.com/v1, kind: Fleet, metadata: {name: f}, spec: "
	const before, after = head + "{hostname: h, containers: [{name: a}]}}", head + "{activeDeadlineSeconds: 9007199254740993, containers: [{name: b}]}}"
	for _, form := range []func() client.Object{func() client.Object { return &Fleet{} }, func() client.Object { return &unstructured.Unstructured{} }} {
		obj := decode(t, before, form())
		got, err := override.Apply(obj, []byte("spec: {hostname: null, activeDeadlineSeconds: 9007199254740993, containers: [{name: b}]}"))
		if diff := cmp.Diff(decode(t, after, form()), got); err != nil || diff != "" {
			t.Errorf("a %T: error: %v; (-want +got):\n%s", obj, err, diff)
		}
		for patch, want := range map[string]string{"spec: {$patch: replace}": "spec.$patch: a custom kind", "metadata: {name: g}": "metadata.name: "} {
			if _, err := override.Apply(obj, []byte(patch)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s on a %T gives the error %v, want %q", patch, obj, err, want)
			}
		}
	}
	if _, err := override.Apply(&Fleet{}, []byte("spec: {hostnam: h}")); err == nil || !strings.Contains(err.Error(), `"spec.hostnam"`) {
		t.Errorf("a misspelt field gives the error %v", err)
	}
}

func TestPatchToDataWinsOverStringData(t *testing.T) {
	got, err := override.Apply(&corev1.Secret{StringData: map[string]string{"a": "old", "b": "kept"}}, []byte("data: {a: bmV3}"))
	want := &corev1.Secret{Data: map[string][]byte{"a": []byte("new")}, StringData: map[string]string{"b": "kept"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error: %v; (-want +got):\n%s", err, diff)
	}
}

func TestNilPassesThrough(t *testing.T) {
	if got, err := override.Apply((*corev1.Service)(nil), []byte("spec: {}")); got != nil || err != nil {
		t.Errorf("got %v and the error %v", got, err)
	}
}
