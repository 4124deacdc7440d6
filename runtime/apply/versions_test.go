package apply_test

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// twoVersions installs the kind Gadget in v1 and v1beta1, and returns the func that retires v1beta1.
func (o *operator) twoVersions() (retire func()) {
	o.t.Helper()
	crd := definition(o.group(), "Gadget")
	beta := crd.Spec.Versions[0]
	beta.Name, beta.Storage = "v1beta1", false
	crd.Spec.Versions = append(crd.Spec.Versions, beta)
	o.install(crd, o.gadget("v1beta1", "probe", 1))
	return func() {
		o.t.Helper()
		must(o.t, o.other.Patch(o.t.Context(), crd, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"remove","path":"/spec/versions/1"}]`))))
		o.eventually("the version is gone", func() bool { return o.dryCreate(o.gadget("v1beta1", "probe", 1)) != nil })
	}
}

// install creates crd, and waits until the server would create probe.
func (o *operator) install(crd *apiextensionsv1.CustomResourceDefinition, probe client.Object) {
	o.t.Helper()
	create(o, crd)
	reconciletest.Eventually(o.t, func() error { return o.dryCreate(probe) })
}

func (o *operator) dryCreate(obj client.Object) error {
	return o.other.Create(o.t.Context(), in(o.namespace, obj.DeepCopyObject().(client.Object)), client.DryRunAll)
}

func (o *operator) gadget(version, name string, size int64) *unstructured.Unstructured {
	gadget := custom(o.group(), "Gadget", name)
	gadget.SetAPIVersion(o.group() + "/" + version)
	gadget.Object["spec"] = map[string]any{"size": size}
	return gadget
}

func TestVersionThatOnlyManagedFieldsStillNameBlocksNothing(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]struct{ ours, theirs string }{"another writer's": {"v1", "v1beta1"}, "our own": {"v1beta1", "v1"}} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			retire := o.twoVersions()
			o.apply(o.gadget(versions.ours, "stays", 1), o.gadget(versions.ours, "leaves", 1), apply.Keep(o.gadget(versions.ours, "kept", 1)))
			for _, name := range []string{"stays", "leaves", "kept"} {
				o.patch(o.gadget(versions.theirs, name, 1), `{"spec":{"colour":"red"}}`)
			}
			retire()

			want := o.gadget("v1", "stays", 2)
			reconciletest.Eventually(t, func() error { return o.follow(want).Err })
			equal(t, "spec", get(o, want).Object["spec"], any(map[string]any{"size": int64(2), "colour": "red"}))
			o.awaitGone(o.gadget("v1", "leaves", 1))
			o.released(o.gadget("v1", "kept", 1))
			o.rests(want)
		})
	}
}

func TestWriterThatUsedARetiredVersionTooKeepsAllItsFields(t *testing.T) {
	o := start(t)
	retire := o.twoVersions()
	o.apply(o.gadget("v1", "shared", 1))
	o.patch(o.gadget("v1beta1", "shared", 1), `{"spec":{"colour":"red"}}`)
	o.patch(o.gadget("v1", "shared", 1), `{"spec":{"shape":"round"}}`)
	retire()

	want := o.gadget("v1", "shared", 2)
	reconciletest.Eventually(t, func() error { return o.follow(want).Err })
	var updated string
	for _, entry := range get(o, want).GetManagedFields() {
		if entry.Operation == metav1.ManagedFieldsOperationUpdate {
			updated += entry.FieldsV1.GetRawString()
		}
	}
	contains(t, updated, "f:colour", "f:shape")
}

func TestReferenceToARetiredVersionOfTheOwnerIsRewritten(t *testing.T) {
	o := startBare(t) // A garbage collector that looks for the owner just as its version goes takes it for deleted.
	retire := o.twoVersions()
	set := []client.Object{apply.CreateOnly(secret("password", "k", "v")), configMap("plain"), apply.Hook(apply.PostSync, configMap("hook"))}
	_, err := o.applier.Apply(t.Context(), create(o, o.gadget("v1beta1", "owner", 1)), append(set, clusterRole(o.namespace))...)
	must(t, err)
	retire()

	reconciletest.Eventually(t, func() error {
		_, err := o.applier.Apply(t.Context(), get(o, o.gadget("v1", "owner", 1)), set...)
		return err
	})
	for _, obj := range set {
		equal(t, "the reference of "+obj.GetName(), get(o, obj).GetOwnerReferences()[0].APIVersion, o.group()+"/v1")
	}
}
