package chart_test

import (
	"encoding/base64"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A memory stands for a cluster and an applier, for tests of which values a chart's objects get.
// Its objects have different names, and each deployment is a new process.
type memory struct {
	*testing.T
	owner *metav1.PartialObjectMetadata
	live  map[string]*unstructured.Unstructured
	// clock gives resourceVersions and UIDs.
	clock int
}

const proof = `{"owner":"/PodTemplate/shop/blog"}`

func inMemory(t *testing.T) *memory {
	m := &memory{T: t, live: map[string]*unstructured.Unstructured{}}
	m.restoreOwner()
	return m
}

func (m *memory) tick() string {
	m.clock++
	return strconv.Itoa(m.clock)
}

// converge renders and applies until nothing changes.
func (m *memory) converge(source fs.FS, valuesYAML string) error {
	m.Helper()
	values, err := valuesOf(valuesYAML)
	must(m.T, err)
	for range 4 {
		before := m.clock
		if err := m.pass(values, source); err != nil || m.clock == before {
			return err
		}
	}
	m.Fatal("the objects keep changing")
	return nil
}

func (m *memory) pass(values map[string]any, sources ...fs.FS) error {
	m.Helper()
	var existing []client.Object
	for _, obj := range m.live {
		existing = append(existing, obj)
	}
	ctx := pass.With(m.Context(), &pass.Scope{
		Inputs: inputs.InMemory(inputs.Memory{Objects: existing, Scheme: scheme.Scheme}, "shop"),
		Memory: new(pass.Memories).Of(client.ObjectKeyFromObject(m.owner), m.owner.UID),
	})
	var all []client.Object
	for _, source := range sources {
		objects, err := load(m.T, source, chart.Options{}).Render(ctx, m.owner, values)
		if err != nil {
			return err
		}
		all = append(all, objects...)
	}
	m.owner.Annotations["test."+wellknown.Domain+"/set"] = "{}"
	m.apply(all)
	return nil
}

func (m *memory) deploy(archive, values string) {
	m.Helper()
	must(m.T, m.converge(files(archive), values))
}

// refuses asserts that a deployment fails with a message that has each of texts, and shows no Secret's value.
func (m *memory) refuses(archive, values string, texts ...string) {
	m.Helper()
	err := m.converge(files(archive), values)
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			m.Fatalf("got %v, want %q", err, text)
		}
	}
	for name := range m.live {
		for _, value := range m.secret(name) {
			if len(value) > 8 && strings.Contains(err.Error(), value) {
				m.Errorf("the error shows a value of %s: %v", name, err)
			}
		}
	}
}

func (m *memory) apply(objects []client.Object) {
	unwanted, ordinary := maps.Clone(m.live), map[string]bool{}
	for _, obj := range objects {
		ordinary[obj.GetName()] = ordinary[obj.GetName()] || obj.GetAnnotations()[wellknown.HookAnnotation] == ""
	}
	for _, obj := range objects {
		want, live := obj.(*unstructured.Unstructured), m.live[obj.GetName()]
		delete(unwanted, want.GetName())
		policy := want.GetAnnotations()
		switch {
		case policy[wellknown.HookAnnotation] == "Skip", policy[wellknown.HookAnnotation] != "" && ordinary[want.GetName()]:
			continue
		case live != nil && policy[wellknown.CreateOnlyAnnotation] != "":
			want = live.DeepCopy()
		}
		plain, _, _ := unstructured.NestedStringMap(want.Object, "stringData")
		for key, value := range plain {
			setKey(m.T, want, key, value)
		}
		delete(want.Object, "stringData")
		annotate(want, wellknown.MemberAnnotation, wellknown.ReleasedAnnotation)
		if live != nil {
			want.SetResourceVersion(live.GetResourceVersion())
		}
		if !reflect.DeepEqual(want, live) {
			want.SetResourceVersion(m.tick())
			m.live[want.GetName()] = want
		}
	}
	for name, obj := range unwanted {
		if obj.GetAnnotations()[wellknown.MemberAnnotation] != "" {
			delete(m.live, name)
			m.tick()
		}
	}
}

func annotate(obj *unstructured.Unstructured, add, remove string) {
	annotations := map[string]string{add: proof}
	maps.Copy(annotations, obj.GetAnnotations())
	delete(annotations, remove)
	obj.SetAnnotations(annotations)
}

func setKey(t *testing.T, secret *unstructured.Unstructured, key, value string) {
	t.Helper()
	if secret.Object["data"] == nil {
		delete(secret.Object, "data")
	}
	must(t, unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key))
}

// secret returns the keys of a Secret or a ConfigMap, or nil.
func (m *memory) secret(name string) map[string]string {
	if m.live[name] == nil {
		return nil
	}
	data, _, _ := unstructured.NestedStringMap(m.live[name].Object, "data")
	for key, value := range data {
		if plain, _ := base64.StdEncoding.DecodeString(value); m.live[name].GetKind() == "Secret" {
			data[key] = string(plain)
		}
	}
	return data
}

func (m *memory) loseRelease() {
	maps.DeleteFunc(m.live, func(name string, _ *unstructured.Unstructured) bool {
		return strings.HasPrefix(name, "reconciler-gen.release.")
	})
}

// restoreOwner gives the owner a new UID, as the restore of a backup does.
func (m *memory) restoreOwner() {
	meta := metav1.ObjectMeta{Namespace: "shop", Name: ownerName, UID: types.UID(m.tick()), Annotations: map[string]string{}}
	m.owner = &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodTemplate"}, ObjectMeta: meta}
}

// recreateOwner tears down a set that has data, and makes the owner again.
func (m *memory) recreateOwner() {
	for _, name := range slices.Collect(maps.Keys(m.live)) {
		if m.live[name].GetAnnotations()[wellknown.IrreplaceableAnnotation] == "" {
			delete(m.live, name)
			continue
		}
		annotate(m.live[name], wellknown.ReleasedAnnotation, wellknown.MemberAnnotation)
	}
	m.restoreOwner()
}
