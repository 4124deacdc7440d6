package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/helm"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A translation turns another tool's annotation into one of ours. An empty result sets nothing.
type translation struct {
	from, to string
	convert  func(value string) (string, error)
}

const argoHook = "argocd.argoproj.io/hook"

// translations are in order of precedence: ours wins, then Argo CD's, then Helm's.
var translations = []translation{
	{argoHook, wellknown.HookAnnotation, argoPhases},
	{"argocd.argoproj.io/hook-delete-policy", wellknown.HookDeleteAnnotation, verbatim},
	{"argocd.argoproj.io/sync-wave", wellknown.WaveAnnotation, verbatim},
	{"argocd.argoproj.io/sync-options", wellknown.KeepAnnotation, argoKeep},
	{helm.HookAnnotation, wellknown.HookAnnotation, helmPhases},
	{helm.HookAnnotation, wellknown.HookStyleAnnotation, helmStyle},
	{helm.HookAnnotation, wellknown.HookKeyAnnotation, helmInstallKey},
	{helm.DeletePolicyAnnotation, wellknown.HookDeleteAnnotation, helmDeletePolicies},
	{helm.WeightAnnotation, wellknown.WaveAnnotation, helmWave},
	{helm.ResourcePolicyAnnotation, wellknown.KeepAnnotation, helmKeep},
}

// translate sets obj's policy from its annotations, and marks that as intended.
func translate(obj *unstructured.Unstructured) error {
	if err := object.CheckStrings(object.Annotations.Get(obj.Object), "metadata.annotations"); err != nil {
		return err
	}
	// GetAnnotations returns nothing at all for a map with a null in it.
	isNull := func(_ string, value any) bool { return value == nil }
	maps.DeleteFunc(object.Map(obj.Object, "metadata", "annotations"), isNull)
	written := obj.GetAnnotations()
	policy := maps.Clone(written)
	maps.DeleteFunc(policy, func(key, _ string) bool { return !object.Ours(key) })

	for _, t := range translations {
		if policy[t.to] != "" || !t.appliesTo(written) {
			continue
		}
		value, err := t.convert(written[t.from])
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

func (t translation) appliesTo(annotations map[string]string) bool {
	has := func(key string) bool {
		_, ok := annotations[key]
		return ok
	}
	switch t.from {
	case helm.HookAnnotation:
		return has(t.from) && !has(argoHook)
	case helm.WeightAnnotation: // Helm orders only hooks.
		return has(t.from) && has(helm.HookAnnotation)
	}
	return has(t.from)
}

func verbatim(value string) (string, error) { return value, nil }

func argoPhases(list string) (string, error) { return joinPhases(object.Words(list)) }

func argoKeep(options string) (string, error) {
	keeping := []string{"prune=false", "delete=false", "prune=confirm", "delete=confirm"}
	keeps := func(option string) bool { return slices.Contains(keeping, option) }
	return trueIf(slices.ContainsFunc(object.Words(strings.ToLower(options)), keeps)), nil
}

func helmPhases(events string) (string, error) {
	names, err := helm.Phases(events)
	if err != nil {
		return "", err
	}
	return joinPhases(names)
}

func helmStyle(events string) (string, error) {
	if names, err := helm.Phases(events); len(names) == 0 {
		return "", err
	}
	return wellknown.HelmStyle, nil
}

// helmInstallKey gives a key that never changes to a hook that Helm would not run on an
// upgrade. The runs of such hooks are recorded under that key.
func helmInstallKey(events string) (string, error) {
	names, err := helm.Phases(events)
	has := func(phase object.Phase) bool { return slices.Contains(names, string(phase)) }
	if (has(object.PreInstall) || has(object.PostInstall)) && !has(object.PreUpgrade) && !has(object.PostUpgrade) {
		return "install", nil
	}
	return "", err
}

func helmDeletePolicies(list string) (string, error) {
	policies, err := helm.DeletePolicies(list)
	return strings.Join(policies, ","), err
}

func helmWave(text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", nil
	}
	weight, err := helm.Weight(text)
	return strconv.Itoa(weight), err
}

func helmKeep(policy string) (string, error) { return trueIf(helm.Keeps(policy)), nil }

// joinPhases returns the value of our hook annotation for the phases with these names.
func joinPhases(names []string) (string, error) {
	phases := make(object.Phases, len(names))
	for i, name := range names {
		var err error
		if phases[i], err = object.ParsePhase(name); err != nil {
			return "", err
		}
	}
	return phases.String(), nil
}

func trueIf(set bool) string {
	if set {
		return "true"
	}
	return ""
}
