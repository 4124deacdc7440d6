// Package helm reads Helm's annotations as Helm does, in the words of the applier's policy.
//
// Helm passes over a value that it does not know. Each function here returns what Helm makes of such a value together
// with an error: a chart goes on as it would under Helm, and apply.Decode refuses the manifest.
package helm

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Helm's annotations.
const (
	HookAnnotation           = "helm.sh/hook"
	DeletePolicyAnnotation   = "helm.sh/hook-delete-policy"
	WeightAnnotation         = "helm.sh/hook-weight"
	ResourcePolicyAnnotation = "helm.sh/resource-policy"
)

// phases has the applier's phase for each of Helm's events.
var phases = map[string]string{
	"pre-install": "PreInstall", "post-install": "PostInstall",
	"pre-upgrade": "PreUpgrade", "post-upgrade": "PostUpgrade",
	"pre-delete": "PreDelete", "post-delete": "PostDelete",
	"pre-rollback": "PreRollback", "post-rollback": "PostRollback",
	"test": "Test", "test-success": "Test",
	// These two are Helm 2's. Definitions need no phase, since they come first anyway.
	"test-failure": "Test", "crd-install": "",
}

var deletePolicies = []string{"before-hook-creation", "hook-succeeded", "hook-failed"}

// Phases returns the phases for the value of [HookAnnotation]. A hook with an unknown event has none.
func Phases(events string) ([]string, error) {
	var all []string
	for _, event := range words(events) {
		phase, known := phases[event]
		if !known {
			return nil, fmt.Errorf("unknown event %q: use one of %v", event, slices.Sorted(maps.Keys(phases)))
		}
		if phase != "" {
			all = append(all, phase)
		}
	}
	return all, nil
}

// DeletePolicies returns the known policies in the value of [DeletePolicyAnnotation]. The applier reads them in any
// letter case.
func DeletePolicies(list string) (known []string, err error) {
	for _, word := range words(list) {
		if slices.Contains(deletePolicies, word) {
			known = append(known, strings.ReplaceAll(word, "-", ""))
		} else {
			err = errors.Join(err, fmt.Errorf("unknown delete policy %q: use one of %v", word, deletePolicies))
		}
	}
	return known, err
}

// Weight returns the value of [WeightAnnotation]. What is no number weighs 0.
func Weight(text string) (int, error) {
	weight, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("the weight %q is not a whole number", text)
	}
	return weight, nil
}

// Keeps reports whether the value of [ResourcePolicyAnnotation] asks to keep its object.
func Keeps(policy string) bool { return slices.Contains(words(policy), "keep") }

func words(list string) []string {
	var all []string
	for word := range strings.SplitSeq(strings.ToLower(list), ",") {
		word = strings.TrimSpace(word)
		if word != "" {
			all = append(all, word)
		}
	}
	return all
}
