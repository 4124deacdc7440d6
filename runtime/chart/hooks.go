package chart

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

const hookAnnotation = "helm.sh/hook"

// apply.Decode knows these too, but it would also obey Argo CD's annotations, and refuse what Helm passes over.
var (
	phases = map[string]apply.Phase{
		"pre-install": apply.PreInstall, "post-install": apply.PostInstall,
		"pre-upgrade": apply.PreUpgrade, "post-upgrade": apply.PostUpgrade,
		"pre-delete": apply.PreDelete, "post-delete": apply.PostDelete,
	}
	eventsNeverRun = []string{"pre-rollback", "post-rollback", "test", "test-success"}
	deletePolicies = map[string]apply.DeletePolicy{
		"before-hook-creation": apply.BeforeHookCreation, "hook-succeeded": apply.HookSucceeded, "hook-failed": apply.HookFailed,
	}
)

func isHook(obj *unstructured.Unstructured) bool {
	_, ok := mapAt(obj.Object, "metadata", "annotations")[hookAnnotation]
	return ok
}

func words(obj *unstructured.Unstructured, key string) []string {
	return strings.FieldsFunc(strings.ToLower(annotation(obj, key)), func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
}

// phasesOf returns those in which a hook runs. As in Helm, one with an unknown event has none.
func phasesOf(hook *unstructured.Unstructured) []apply.Phase {
	var all []apply.Phase
	for _, event := range words(hook, hookAnnotation) {
		if phase, ok := phases[event]; ok {
			all = append(all, phase)
		} else if !slices.Contains(eventsNeverRun, event) {
			return nil
		}
	}
	return all
}

func neverRuns(obj *unstructured.Unstructured) bool { return isHook(obj) && len(phasesOf(obj)) == 0 }

func runsAtDeletion(obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(phasesOf(obj), func(phase apply.Phase) bool { return phase == apply.PreDelete || phase == apply.PostDelete })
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
		if slices.Equal(words(obj, "helm.sh/resource-policy"), []string{"keep"}) {
			apply.Keep(obj)
		}
		kept = append(kept, obj)
	}
	setWaves(hooks)
	return kept
}

func markHook(hook *unstructured.Unstructured, due []apply.Phase, revision int) {
	mapAt(hook.Object, "metadata", "annotations")[wellknown.HookStyleAnnotation] = wellknown.HelmStyle
	for _, phase := range due {
		apply.Hook(phase, hook)
	}
	apply.HookKey(strconv.Itoa(revision), hook)
	var policies []apply.DeletePolicy
	for _, word := range words(hook, "helm.sh/hook-delete-policy") {
		if policy, ok := deletePolicies[word]; ok {
			policies = append(policies, policy)
		}
	}
	if len(policies) > 0 {
		apply.HookDelete(hook, policies...)
	}
}

// setWaves has Jobs and Pods run one after the other, by weight and then by name, as in Helm.
func setWaves(hooks []*unstructured.Unstructured) {
	const wavesPerWeight, maxWeight = 1000, 1_000_000
	slices.SortStableFunc(hooks, func(a, b *unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) })
	running := map[int]int{}
	for _, hook := range hooks {
		weight, _ := strconv.Atoi(annotation(hook, "helm.sh/hook-weight")) // Helm too takes what is no number for 0.
		weight = min(max(weight, -maxWeight), maxWeight)
		wave := weight * wavesPerWeight
		if kind := hook.GetKind(); kind == "Job" || kind == "Pod" {
			wave += running[weight]
			running[weight]++
		}
		if wave != 0 {
			apply.Wave(wave, hook)
		}
	}
}

// spareDataHooks returns objects that keep the applier from pruning the Secrets and ConfigMaps
// which were hooks of earlier revisions, and notes those of this one. Helm never prunes a
// hook, and charts rely on that for a password that they render only at install.
func spareDataHooks(objects []*unstructured.Unstructured, rel *release) []*unstructured.Unstructured {
	rendered := map[apply.ID]bool{}
	for _, obj := range objects {
		id := idOf(obj)
		rendered[id] = true
		if isHook(obj) && id.Group == "" && id.Name != "" && (id.Kind == "Secret" || id.Kind == "ConfigMap") {
			if !slices.Contains(rel.DataHooks, id) {
				rel.DataHooks = append(rel.DataHooks, id)
			}
		} else {
			rel.DataHooks = slices.DeleteFunc(rel.DataHooks, func(other apply.ID) bool { return other == id })
		}
	}
	var spared []*unstructured.Unstructured
	for _, id := range rel.DataHooks {
		if !rendered[id] {
			spared = append(spared, apply.Hook(apply.Skip, stub(id.Kind, id.Namespace, id.Name)))
		}
	}
	return spared
}
