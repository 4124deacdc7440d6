package desired_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// served serves the built-in kinds, all but ClusterRole in namespaces.
type served struct{}

func (served) Resolve(kind schema.GroupVersionKind, _ *object.Policy) (*discovery.Resource, error) {
	if !object.BuiltIn(kind.Group) {
		return nil, nil
	}
	return &discovery.Resource{GroupVersionResource: kind.GroupVersion().WithResource("things"), Kind: kind.Kind, Namespaced: kind.Kind != "ClusterRole"}, nil
}

func (served) Existing(schema.GroupKind) (*discovery.Resource, error) { return nil, nil }

func build(t *testing.T, memo desired.Memo, manifests ...string) desired.Set {
	t.Helper()
	var objects []client.Object
	for _, manifest := range manifests {
		obj := objecttest.Parse(t, "{"+manifest+"}")
		for key, value := range obj.GetAnnotations() {
			object.SetPolicy(obj, key, value)
		}
		objects = append(objects, obj)
	}
	builder := desired.Builder{Scheme: runtime.NewScheme(), Namespaces: []string{"shop", "far"}}
	set, err := builder.Build(objecttest.Set(), &metav1.ObjectMeta{}, desired.Take(objects), memo, served{}, desired.Teardown{})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

const (
	configMap = "apiVersion: v1, kind: ConfigMap, "
	gadget    = "apiVersion: example.com/v1, kind: Gadget, "
)

func TestBuildSettlesIdentity(t *testing.T) {
	for manifest, want := range map[string]string{
		configMap + `metadata: {name: c}`:                                                                "ConfigMap shop/c, controlled",
		configMap + `metadata: {name: c, namespace: far}`:                                                "ConfigMap far/c",
		configMap + `metadata: {name: c, annotations: {reconciler-gen.dev/keep: "true"}}`:                "ConfigMap shop/c, kept",
		`apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}`:                               "PersistentVolumeClaim shop/c, kept",
		`apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: c, namespace: x}`: "ClusterRole c",
	} {
		entry := build(t, desired.Memo{}, manifest).Entries[0]
		got := entry.ID.String()
		if entry.Summary.Controlled {
			got += ", controlled"
		}
		if entry.Summary.Kept {
			got += ", kept"
		}
		objecttest.Equal(t, manifest, got, want)
	}
}

func TestBadObjectHasItsErrorInItsEntry(t *testing.T) {
	for manifest, want := range map[string]string{
		configMap + `metadata: {name: c, namespace: other}`:                                  "not in Options.Namespaces",
		configMap + `metadata: {name: a/b}`:                                                  "its name",
		configMap + `metadata: {generateName: c-}`:                                           "only a hook",
		configMap + `metadata: {name: c, annotations: {reconciler-gen.dev/hook-key: a}}`:     "without Hook",
		configMap + `metadata: {name: c, ownerReferences: [{uid: other, controller: true}]}`: "another controller",
		gadget + `metadata: {name: g}`:                                                       "install its definition",
	} {
		if err := build(t, desired.Memo{}, manifest).Entries[0].Err; !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", manifest, err, want)
		}
	}
}

func TestKindThatIsNotServedYet(t *testing.T) {
	const definition = `apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.com},
		spec: {group: example.com, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true}]}`
	defined := build(t, desired.Memo{}, gadget+`metadata: {name: g}`, definition).Entries[0]
	optional := build(t, desired.Memo{}, gadget+`metadata: {name: g, annotations: {reconciler-gen.dev/optional: "true"}}`).Entries[0]
	objecttest.Equal(t, "with its definition", []any{defined.Served, defined.Applied()}, []any{desired.ServedSoon, true})
	objecttest.Equal(t, "optional", []any{optional.Served, optional.Applied(), optional.Err}, []any{desired.NotServed, false, nil})
}

func TestDigest(t *testing.T) {
	for reason, test := range map[string]struct {
		format                      string
		sameDigest, sameFingerprint bool
	}{
		"data":             {configMap + `metadata: {name: c}, data: {k: %s}`, false, false},
		"a Secret's value": {`apiVersion: v1, kind: Secret, metadata: {name: c}, stringData: {k: %s}`, true, false},
		"a Secret's key":   {`apiVersion: v1, kind: Secret, metadata: {name: c}, stringData: {%s: v}`, false, false},
		"an ignored field": {configMap + `metadata: {name: c, annotations: {reconciler-gen.dev/ignore: data.k}}, data: {k: %s}`, true, true},
		"the server's own": {configMap + `metadata: {name: c, uid: %s}, status: {k: %[1]s}`, true, true},
	} {
		entries := build(t, desired.Memo{}, fmt.Sprintf(test.format, "a"), fmt.Sprintf(test.format, "b")).Entries
		a, b := entries[0].Summary, entries[1].Summary
		objecttest.Equal(t, reason, []bool{a.Digest == b.Digest, a.Fingerprint == b.Fingerprint}, []bool{test.sameDigest, test.sameFingerprint})
	}
}

func TestMemoRecognisesOnlyWhatIsUnchanged(t *testing.T) {
	const stays = configMap + `metadata: {name: a}, data: {k: v}`
	first := build(t, desired.Memo{}, stays, configMap+`metadata: {name: b}`)
	second := build(t, first.Memo, stays, configMap+`metadata: {name: b}, data: {k: v}`)
	objecttest.Equal(t, "reused", []bool{first.Entries[0].Summary == second.Entries[0].Summary, first.Entries[1].Summary == second.Entries[1].Summary}, []bool{true, false})

	built, errBuilt := first.Object(&first.Entries[0])
	recalled, errRecalled := second.Object(&second.Entries[0])
	if err := errors.Join(errBuilt, errRecalled); err != nil {
		t.Fatal(err)
	}
	objecttest.Equal(t, "content", recalled.Content, built.Content)
}
