package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A translation turns another tool's annotation into one of ours.
type translation struct {
	from, to string
	convert  func(value string) (string, error)
}

// translations are in order of precedence: ours wins, then Argo CD's, then Helm's.
var translations = []translation{
	{argoHook, wellknown.HookAnnotation, phases(nil)},
	{"argocd.argoproj.io/hook-delete-policy", wellknown.HookDeleteAnnotation, verbatim},
	{"argocd.argoproj.io/sync-wave", wellknown.WaveAnnotation, verbatim},
	{"argocd.argoproj.io/sync-options", wellknown.KeepAnnotation, keepIf("prune=false", "delete=false", "prune=confirm", "delete=confirm")},
	{helmHook, wellknown.HookAnnotation, phases(helmPhases)},
	{helmHook, wellknown.HookStyleAnnotation, helmStyleIfHook},
	{helmHook, wellknown.HookKeyAnnotation, onceIfOnlyOnInstall},
	{"helm.sh/hook-delete-policy", wellknown.HookDeleteAnnotation, withoutDashes},
	{helmWeight, wellknown.WaveAnnotation, verbatim},
	{"helm.sh/resource-policy", wellknown.KeepAnnotation, keepIf("keep")},
}

const (
	argoHook   = "argocd.argoproj.io/hook"
	helmHook   = "helm.sh/hook"
	helmWeight = "helm.sh/hook-weight"
)

var helmPhases = map[string]object.Phase{
	"pre-install": object.PreInstall, "pre-upgrade": object.PreUpgrade,
	"post-install": object.PostInstall, "post-upgrade": object.PostUpgrade,
	"pre-delete": object.PreDelete, "post-delete": object.PostDelete,
	"pre-rollback": object.PreRollback, "post-rollback": object.PostRollback,
	"test": object.Test, "test-success": object.Test, "test-failure": object.Test,
	"crd-install": "", // Definitions come first anyway.
}

// translate sets obj's policy from its annotations, and marks that as intended.
func translate(obj *unstructured.Unstructured) error {
	if err := object.CheckStrings(object.Annotations.Get(obj.Object), "metadata.annotations"); err != nil {
		return err
	}
	written := object.Map(obj.Object, "metadata", "annotations")
	policy := map[string]string{}
	for key, value := range written {
		if value == nil { // GetAnnotations returns nothing at all for a map with a null in it.
			delete(written, key)
		} else if object.Ours(key) {
			policy[key] = object.Annotation(obj, key)
		}
	}
	for _, t := range translations {
		overruled := policy[t.to] != "" || t.from == helmHook && written[argoHook] != nil
		if written[t.from] == nil || overruled || t.from == helmWeight && written[helmHook] == nil { // Helm orders only hooks.
			continue
		}
		value, err := t.convert(object.Annotation(obj, t.from))
		if err == nil && value != "" {
			policy[t.to], err = value, object.CheckPolicy(t.to, value)
		}
		if err != nil {
			return fmt.Errorf("annotation %s: %w", t.from, err)
		}
	}
	if _, err := object.ParsePolicy(policy); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(policy)) {
		object.SetPolicy(obj, key, policy[key])
	}
	return nil
}

func helmStyleIfHook(list string) (string, error) {
	if hook, err := phases(helmPhases)(list); hook == "" {
		return "", err
	}
	return wellknown.HelmStyle, nil
}

func verbatim(value string) (string, error) { return value, nil }

func withoutDashes(value string) (string, error) { return strings.ReplaceAll(value, "-", ""), nil }

// onceIfOnlyOnInstall gives a key that never changes to a hook that Helm would not run on an
// upgrade. The runs of such hooks are recorded under that key.
func onceIfOnlyOnInstall(list string) (string, error) {
	list = strings.ToLower(list)
	if (strings.Contains(list, "pre-install") || strings.Contains(list, "post-install")) && !strings.Contains(list, "-upgrade") {
		return "install", nil
	}
	return "", nil
}

func keepIf(words ...string) func(string) (string, error) {
	return func(value string) (string, error) {
		if slices.ContainsFunc(object.Words(strings.ToLower(value)), func(word string) bool { return slices.Contains(words, word) }) {
			return "true", nil
		}
		return "", nil
	}
}

// phases converts a list of them. Words not in aliases must be our own.
func phases(aliases map[string]object.Phase) func(string) (string, error) {
	return func(list string) (_ string, err error) {
		var all object.Phases
		for _, word := range object.Words(list) {
			phase, known := aliases[strings.ToLower(word)]
			if !known {
				if phase, err = object.ParsePhase(word); err != nil {
					return "", err
				}
			}
			all = append(all, phase)
		}
		return all.String(), nil
	}
}
