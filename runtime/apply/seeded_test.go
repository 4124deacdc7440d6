package apply_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A trial is one seed of a property: one object, with an owner of its own.
type trial struct {
	*operator
	family *family
	random *rand.Rand
	word   string
	// typed says to give the applier Go structs, which send fields that a manifest leaves out.
	typed bool
	// restarted is an applier that remembers nothing.
	restarted *apply.Applier
}

func (o *operator) installGizmos() {
	o.t.Helper()
	must(o.t, client.IgnoreAlreadyExists(o.other.Create(o.t.Context(), decode(o.t, gizmos)[0])))
	reconciletest.Eventually(o.t, func() error {
		return o.dryCreate(decode(o.t, `{apiVersion: example.com/v1, kind: Gizmo, metadata: {name: g}}`)[0])
	})
}

// forEachSeed goes round the families. A seed has the same family and variants in every run.
func forEachSeed(t *testing.T, property func(*trial)) {
	o := startBare(t)
	o.installGizmos()
	restarted, err := apply.New(o.Manager, o.options)
	must(t, err)
	var deck []*family
	for i := range families {
		deck = append(deck, slices.Repeat([]*family{&families[i]}, 1+families[i].weight)...)
	}
	for seed := range sized(len(deck), 500) {
		f := deck[seed%len(deck)]
		t.Run(fmt.Sprint(f.kind, " ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			word := fmt.Sprint(o.namespace, "-", seed)
			o.t = t
			o.owner = create(o, widget("for-"+word))
			property(&trial{operator: o, family: f, random: random, word: word, typed: random.IntN(2) == 0, restarted: restarted})
		})
	}
}

// A draft is a variant that the server accepts, and drops nothing of.
type draft struct {
	variant
	// manifest is the object as its author wrote it, and fresh is what a create makes of that.
	manifest, fresh *unstructured.Unstructured
}

// draw returns a draft near another, or any if there is none. The object must not exist yet.
func (r *trial) draw(near *draft) *draft {
	r.t.Helper()
	var refusal error
	for range 50 {
		d := &draft{variant: variant{r.family, map[string]string{}}}
		if near != nil {
			d.variant = near.near(r.random)
		}
		d.manifest = decode(r.t, d.variant.manifest(r.word, r.random))[0].(*unstructured.Unstructured)
		d.manifest.SetNamespace(r.namespace)
		if near != nil && reflect.DeepEqual(near.manifest, d.manifest) {
			continue
		}
		d.fresh = d.manifest.DeepCopy()
		switch refusal = r.other.Create(r.t.Context(), d.fresh, client.DryRunAll, client.FieldValidation("Strict")); {
		case refusal != nil && !apierrors.IsInvalid(refusal):
			r.t.Fatal(refusal)
		case refusal == nil && includes(d.fresh.Object["spec"], d.manifest.Object["spec"]):
			r.t.Log(d.differences(near))
			return d
		}
	}
	r.t.Fatalf("no variant is valid: %v", refusal)
	return nil
}

// differences lists the choices in which d differs from other, which may be nil.
func (d *draft) differences(other *draft) (lines []string) {
	for _, slot := range slices.Sorted(maps.Keys(d.choices)) {
		if other != nil && d.choices[slot] != other.choices[slot] || other == nil && d.choices[slot] != "" && slot != "pod" {
			lines = append(lines, fmt.Sprintf("%s=(%s)", slot, d.choices[slot]))
		}
	}
	return lines
}

// given returns the object that the applier is given for d.
func (r *trial) given(d *draft) client.Object {
	typed, err := kinds.New(d.manifest.GroupVersionKind())
	if !r.typed || err != nil || d.kind == widgetKind.Kind {
		return d.manifest.DeepCopy()
	}
	must(r.t, runtime.DefaultUnstructuredConverter.FromUnstructured(d.manifest.Object, typed))
	return typed.(client.Object)
}

// begin creates the object, and has it deleted when the trial ends.
func (r *trial) begin(d *draft) {
	r.t.Helper()
	r.t.Log("typed:", r.typed)
	r.t.Cleanup(func() { _ = r.other.Delete(context.WithoutCancel(r.t.Context()), d.manifest.DeepCopy()) })
	_, err := r.applier.Apply(r.t.Context(), r.owner, r.given(d))
	must(r.t, err)
}

// pass applies obj, and asserts that a plan predicted the action and the changes.
func (r *trial) pass(obj client.Object) error {
	r.t.Helper()
	summary := func(outcome apply.Outcome) []string {
		lines := []string{string(outcome.Action)}
		for _, change := range outcome.Changes {
			if r.family.kind == "Service" { // Its ports and addresses are allocated.
				change.To = ""
			}
			if outcome.Action == apply.Updated {
				lines = append(lines, fmt.Sprint(change))
			}
		}
		return lines
	}
	plan, _ := r.applier.Plan(r.t.Context(), r.owner, obj)
	result, err := r.applier.Apply(r.t.Context(), r.owner, obj)
	equal(r.t, fmt.Sprint("the plan, which ends in ", plan.Err, ", for a pass that ends in ", err), summary(plan.Objects[0]), summary(result.Objects[0]))
	return err
}

// reach applies d. If that may be refused, and is, it checks the refusal and applies d with leave to recreate it.
func (r *trial) reach(d *draft, mayBeRefused bool) (recreated bool) {
	r.t.Helper()
	obj, before := r.given(d), get(r.operator, d.manifest)
	err := r.pass(obj)
	if err != nil && mayBeRefused {
		r.t.Log("refused: ", err)
		status, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details.Causes[0].Field == "" {
			r.t.Fatal("the refusal names no field")
		}
		equal(r.t, "the object after a refusal", r.essence(get(r.operator, d.manifest), d), r.essence(before, d))

		obj = apply.Disposable(apply.Recreate(obj))
		if err = r.pass(obj); err == nil && r.letGo(d) {
			err = r.pass(obj)
		}
	}
	must(r.t, err)
	r.isQuiet(obj)
	return get(r.operator, d.manifest).GetUID() != before.GetUID()
}

// letGo does the part of the controllers for an object that has been deleted, and reports whether it has.
func (r *trial) letGo(d *draft) bool {
	r.t.Helper()
	if exists(r.operator, d.manifest) {
		if get(r.operator, d.manifest).GetDeletionTimestamp() == nil {
			return false
		}
		r.patch(d.manifest, `{"metadata":{"finalizers":null}}`)
	}
	r.catchUp(d.manifest)
	return true
}

// isQuiet asserts that another pass sends nothing for the object, and that one after a restart would not write.
func (r *trial) isQuiet(obj client.Object) {
	r.t.Helper()
	r.ClearRequests()
	result, err := r.applier.Apply(r.t.Context(), r.owner, obj)
	must(r.t, err)
	did(r.t, result)
	equal(r.t, "requests", slices.DeleteFunc(r.Requests(reconciletest.Read, reconciletest.Write, reconciletest.DryRun), func(sent reconciletest.Request) bool {
		return sent.Query.Get("labelSelector") == "reconciler-gen.dev/manager="+r.options.FieldManager // A watch is starting.
	}), nil)
	if plan, err := r.restarted.Plan(r.t.Context(), r.owner, obj); err != nil || plan.Writes() {
		r.t.Fatalf("a restart would write:\n%s", plan)
	}
}

// essence returns live without our marks, what the server allocates, and the replicas that d leaves to others.
func (r *trial) essence(live *unstructured.Unstructured, d *draft) map[string]any {
	content := authored(r.t, live)
	remove := func(path ...string) { unstructured.RemoveNestedField(content, path...) }
	remove("status")
	remove("metadata", "ownerReferences")
	for _, within := range []string{"labels", "annotations"} {
		entries, _, _ := unstructured.NestedMap(content, "metadata", within)
		maps.DeleteFunc(entries, func(key string, _ any) bool {
			return strings.HasPrefix(key, "reconciler-gen.dev/") || key == appsv1.DeprecatedTemplateGeneration
		})
		if remove("metadata", within); len(entries) > 0 {
			must(r.t, unstructured.SetNestedMap(content, entries, "metadata", within))
		}
	}
	spec, _ := content["spec"].(map[string]any)
	if d.choices["replicas"] == "" {
		delete(spec, "replicas")
	}
	switch d.kind {
	case "Job":
		remove("spec", "selector")
		remove("spec", "template", "metadata", "labels")
	case "StatefulSet": // The server spells out this default only if the strategy's type is left out.
		if partition, _, _ := unstructured.NestedInt64(spec, "updateStrategy", "rollingUpdate", "partition"); partition == 0 {
			remove("spec", "updateStrategy", "rollingUpdate")
		}
	case "PersistentVolumeClaim": // It has been filled from its source, which no update can take back.
		if d.choices["source"] == "" {
			deleteEverywhere(spec, "dataSource", "dataSourceRef")
		}
	case "Gizmo": // The server records no owner for an empty keyed list, so it comes and goes with others' writes.
		maps.DeleteFunc(spec, func(_ string, value any) bool { return reflect.DeepEqual(value, []any{}) })
	case "Service":
		withoutAllocations(spec, strings.Contains(d.choices["servicePorts"], "nodePort"))
	}
	return content
}

func withoutAllocations(service map[string]any, fixedNodePort bool) {
	deleteEverywhere(service, "healthCheckNodePort", "ipFamilies")
	if address, has := service["clusterIP"]; has && address != corev1.ClusterIPNone {
		delete(service, "clusterIP")
		delete(service, "clusterIPs")
	}
	if !fixedNodePort {
		deleteEverywhere(service, "nodePort")
	}
}

func TestHistoryDoesNotMatter(t *testing.T) {
	forEachSeed(t, func(r *trial) {
		first := r.draw(nil)
		second := r.draw(first)
		third := r.draw(second)
		r.begin(first)
		for _, step := range [][2]*draft{{first, second}, {second, third}} {
			from, to := step[0], step[1]
			r.reach(to, from.mayBeForbidden(to.variant))
			equal(r.t, "the object, against a fresh one", r.essence(get(r.operator, to.manifest), to), r.essence(to.fresh, to))
		}
	})
}

// handEdits are the ways in which another writer turns one draft into another.
var handEdits = map[string]func(r *trial, from, to *draft) error{
	"update": func(r *trial, _, to *draft) error {
		edit := &unstructured.Unstructured{Object: r.essence(to.fresh, to)}
		edit.Object["metadata"] = get(r.operator, to.manifest).Object["metadata"]
		return r.other.Update(r.t.Context(), edit)
	},
	"replace": func(r *trial, _, to *draft) error {
		whole := to.manifest.DeepCopy()
		whole.SetResourceVersion(get(r.operator, whole).GetResourceVersion())
		return r.other.Update(r.t.Context(), whole)
	},
	"merge patch": func(r *trial, from, to *draft) error {
		return r.other.Patch(r.t.Context(), to.manifest.DeepCopy(), client.MergeFrom(from.manifest))
	},
	"strategic patch": func(r *trial, from, to *draft) error {
		typed, err := kinds.New(to.manifest.GroupVersionKind())
		if err != nil {
			return err
		}
		patch, err := strategicpatch.CreateTwoWayMergePatch(asJSON(r.t, from.manifest), asJSON(r.t, to.manifest), typed)
		if err != nil {
			return err
		}
		return r.other.Patch(r.t.Context(), to.manifest.DeepCopy(), client.RawPatch(types.StrategicMergePatchType, patch))
	},
	"apply": func(r *trial, _, to *draft) error { return r.applyAs("other", to.manifest, to.manifest.DeepCopy()) },
}

func asJSON(t testing.TB, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	return data
}

// editByHand makes the first edit that the server accepts, and returns what it was towards.
func (r *trial) editByHand(from *draft, targets ...*draft) *draft {
	ways := slices.Sorted(maps.Keys(handEdits))
	for _, to := range targets {
		for _, i := range r.random.Perm(len(ways)) {
			if handEdits[ways[i]](r, from, to) == nil {
				r.t.Log(ways[i], to.differences(from))
				return to
			}
		}
	}
	r.t.Log("the server accepts no edit but the addition")
	return from
}

// add makes the additions that clash with nothing, and returns them.
func (r *trial) add(d *draft) map[string]any {
	additions := map[string]any{}
	must(r.t, yaml.Unmarshal([]byte(r.family.addition), &additions))
	additions = maps.Collect(maps.All(additions))
	additions["metadata"] = map[string]any{"labels": map[string]any{"theirs": "x"}}
	r.patch(d.manifest, string(asJSON(r.t, additions)))
	return additions
}

// plainResult returns what a forced apply of d would make of the object outside its metadata, or nil if that is refused.
func (r *trial) plainResult(d *draft) map[string]any {
	body, answer := untyped(r.t, r.given(d))[0].(*unstructured.Unstructured), d.manifest.DeepCopy()
	maps.DeleteFunc(body.Object, func(_ string, value any) bool { return value == nil })
	if r.applyAs(r.options.FieldManager, body, answer, client.DryRunAll) != nil {
		return nil
	}
	return r.payload(answer, d)
}

// payload is essence without the metadata, and without the fields that a plain apply gets wrong.
func (r *trial) payload(live *unstructured.Unstructured, d *draft) map[string]any {
	content := r.essence(live, d)
	delete(content, "metadata")
	deleteEverywhere(content, "imagePullSecrets", "serviceAccount", "serviceAccountName")
	return content
}

func deleteEverywhere(value any, keys ...string) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(key string, _ any) bool { return slices.Contains(keys, key) })
		deleteEverywhere(slices.Collect(maps.Values(value)), keys...)
	case []any:
		for _, item := range value {
			deleteEverywhere(item, keys...)
		}
	}
}

// includes reports whether have has all of want, with the items of each list in order.
func includes(have, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		entries, _ := have.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(key string) bool {
			return key != "stringData" && !includes(entries[key], want[key])
		})
	case []any:
		items, _ := have.([]any)
		for _, wanted := range want {
			i := slices.IndexFunc(items, func(item any) bool { return includes(item, wanted) })
			if i < 0 {
				return false
			}
			items = items[i+1:]
		}
		return true
	}
	return fmt.Sprint(have) == fmt.Sprint(want) || have == nil && reflect.ValueOf(want).IsZero()
}

func (r *trial) mustInclude(what string, have, want map[string]any) {
	r.t.Helper()
	if !includes(have, want) {
		r.t.Fatalf("the object lacks some of %s (-want +got):\n%s", what, cmp.Diff(want, have))
	}
}

// isAsWeSetIt asserts that the object has all of d, and that the server finds nothing for an apply to change.
func (r *trial) isAsWeSetIt(d *draft) *unstructured.Unstructured {
	r.t.Helper()
	live, ours := get(r.operator, d.manifest), d.manifest.DeepCopy()
	ours.SetNamespace(live.GetNamespace())
	live.SetManagedFields(nil)
	r.mustInclude("what we set", live.Object, ours.Object)
	equal(r.t, "the object, against one more apply", r.payload(live, d), r.plainResult(d))
	return live
}

func TestAnyEditIsRepaired(t *testing.T) {
	forEachSeed(t, func(r *trial) {
		ours := r.draw(nil)
		targets, next := []*draft{r.draw(ours), r.draw(ours)}, r.draw(ours)
		r.begin(ours)
		theirs := r.editByHand(ours, targets...)
		additions := r.add(ours)
		merged := r.plainResult(ours)
		deleteEverywhere(merged, "imagePullPolicy", "policyTypes", "selector") // A plain apply keeps what their edit derived.

		recreated := r.reach(ours, ours.mayBeForbidden(theirs.variant))
		if live := r.isAsWeSetIt(ours); !recreated {
			r.mustInclude("their additions", live.Object, additions)
			r.mustInclude("what a plain apply keeps", r.payload(live, ours), merged)
		}
		r.reach(next, next.mayBeForbidden(ours.variant) || next.mayBeForbidden(theirs.variant))
		r.isAsWeSetIt(next)
	})
}
