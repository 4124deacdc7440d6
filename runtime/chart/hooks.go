package chart

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/helm"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// runningPhases are the phases of a release's life. There are no tests and no rollbacks.
var runningPhases = []apply.Phase{
	apply.PreInstall, apply.PostInstall, apply.PreUpgrade, apply.PostUpgrade, apply.PreDelete, apply.PostDelete,
}

func isHook(obj *unstructured.Unstructured) bool {
	_, ok := mapAt(obj.Object, "metadata", "annotations")[helm.HookAnnotation]
	return ok
}

// phasesOf returns the phases in which a hook runs.
func phasesOf(hook *unstructured.Unstructured) []apply.Phase {
	names, _ := helm.Phases(annotation(hook, helm.HookAnnotation)) // As in Helm, an unknown event is no error.
	var phases []apply.Phase
	for _, name := range names {
		if phase := apply.Phase(name); slices.Contains(runningPhases, phase) {
			phases = append(phases, phase)
		}
	}
	return phases
}

func neverRuns(obj *unstructured.Unstructured) bool { return isHook(obj) && len(phasesOf(obj)) == 0 }

func runsAtDeletion(obj *unstructured.Unstructured) bool {
	phases := phasesOf(obj)
	return slices.Contains(phases, apply.PreDelete) || slices.Contains(phases, apply.PostDelete)
}

func isJobOrPod(obj *unstructured.Unstructured) bool {
	id := idOf(obj)
	return id.Group == "batch" && id.Kind == "Job" || id.Group == "" && id.Kind == "Pod"
}

func isSecretOrConfigMap(id apply.ID) bool {
	return id.Group == "" && (id.Kind == "Secret" || id.Kind == "ConfigMap")
}

// setAnnotation sets a policy that package apply has no helper for.
func setAnnotation(obj *unstructured.Unstructured, key, value string) {
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = value
	obj.SetAnnotations(annotations)
}

// setPolicy turns Helm's annotations into the applier's policy, and leaves out the hooks that have no phase in rel.
func setPolicy(objects []*unstructured.Unstructured, rel *release) []*unstructured.Unstructured {
	var kept, hooks []*unstructured.Unstructured
	for _, obj := range objects {
		if isHook(obj) {
			due := rel.Inherited.phases(phasesOf(obj), rel.Revision)
			if len(due) == 0 {
				continue
			}
			markHook(obj, due, rel.Revision)
			hooks = append(hooks, obj)
		}
		if helm.Keeps(annotation(obj, helm.ResourcePolicyAnnotation)) {
			apply.Keep(obj)
		}
		// Helm repairs no drift, so charts seed a key with an empty value for their own pods to fill.
		if isSecretOrConfigMap(idOf(obj)) {
			setAnnotation(obj, wellknown.PlaceholdersAnnotation, "true")
		}
		kept = append(kept, obj)
	}
	setWaves(hooks)
	return kept
}

// allowRecreation is for objects with a generated name. Helm makes those anew under another name at each upgrade, so
// their charts expect no change to be refused as immutable. Here the name stays, and the object is recreated instead.
func allowRecreation(objects []*unstructured.Unstructured) {
	for _, obj := range objects {
		if !isHook(obj) && !isSecretOrConfigMap(idOf(obj)) { // Those are recreated anyway.
			apply.Recreate(obj)
		}
	}
}

func markHook(hook *unstructured.Unstructured, due []apply.Phase, revision int) {
	setAnnotation(hook, wellknown.HookStyleAnnotation, wellknown.HelmStyle)
	for _, phase := range due {
		apply.Hook(phase, hook)
	}
	apply.HookKey(strconv.Itoa(revision), hook)
	policies, _ := helm.DeletePolicies(annotation(hook, helm.DeletePolicyAnnotation)) // Helm passes over the others.
	var known []apply.DeletePolicy
	for _, policy := range policies {
		known = append(known, apply.DeletePolicy(policy))
	}
	if len(known) > 0 {
		apply.HookDelete(hook, known...)
	}
}

// setWaves has Jobs and Pods run one after the other, by weight and then by name, as in Helm.
func setWaves(hooks []*unstructured.Unstructured) {
	const wavesPerWeight, maxWeight = 1000, 1_000_000
	byName := func(a, b *unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) }
	slices.SortStableFunc(hooks, byName)
	running := map[int]int{}
	for _, hook := range hooks {
		weight, _ := helm.Weight(annotation(hook, helm.WeightAnnotation)) // Helm too takes what is no number for 0.
		weight = min(max(weight, -maxWeight), maxWeight)
		wave := weight * wavesPerWeight
		if isJobOrPod(hook) {
			wave += running[weight]
			running[weight]++
		}
		if wave != 0 {
			apply.Wave(wave, hook)
		}
	}
}

// spareDataHooks returns objects that keep the applier from pruning the Secrets and ConfigMaps
// which were hooks of earlier revisions, and notes the hooks of this revision. Helm never prunes a
// hook, and charts rely on that for a password that they render only at install.
func spareDataHooks(objects []*unstructured.Unstructured, rel *release) []*unstructured.Unstructured {
	rendered := map[apply.ID]bool{}
	for _, obj := range objects {
		id := idOf(obj)
		rendered[id] = true
		switch {
		case !isHook(obj) || id.Name == "" || !isSecretOrConfigMap(id):
			rel.DataHooks = slices.DeleteFunc(rel.DataHooks, func(other apply.ID) bool { return other == id })
		case !slices.Contains(rel.DataHooks, id):
			rel.DataHooks = append(rel.DataHooks, id)
		}
	}
	var spared []*unstructured.Unstructured
	for _, id := range rel.DataHooks {
		if !rendered[id] {
			skipped := apply.Hook(apply.Skip, stub(id.Kind, id.Namespace, id.Name))
			setAnnotation(skipped, wellknown.IrreplaceableAnnotation, "true") // No template can make it again.
			spared = append(spared, skipped)
		}
	}
	return spared
}
