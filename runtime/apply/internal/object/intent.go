package object

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Annotations reach an object from places that its author does not control, such as
// the spec of its owner. So policy that takes or destroys an object counts only if this
// process vouches for it, which the policy helpers and Decode do.

// helpers names the helper for each such policy.
var helpers = map[string]string{
	wellknown.AdoptAnnotation:      "Adopt",
	wellknown.DisposableAnnotation: "Disposable",
	wellknown.RecreateAnnotation:   "Recreate",
	wellknown.HookAnnotation:       "Hook",
	wellknown.HookKeyAnnotation:    "HookKey",
	wellknown.HookDeleteAnnotation: "HookDelete",
}

// processKey makes a signature that no input can imitate.
var processKey = rand.Text()

func signature(key, value string) string { return Hash(processKey, key, value) }

func signed(annotations map[string]string, key string) bool {
	signatures := annotations[wellknown.ExplicitAnnotation]
	return signatures != "" && strings.Contains(signatures, signature(key, annotations[key]))
}

// SetPolicy sets a policy annotation on obj and vouches for it. It leaves the old map
// alone, which is often the owner's, and does not write to an object that has the policy already.
func SetPolicy(obj metav1.Object, key, value string) {
	old := obj.GetAnnotations()
	if held, ok := old[key]; ok && held == value && signed(old, key) {
		return
	}
	replaced := signature(key, old[key])
	signatures := Words(old[wellknown.ExplicitAnnotation])
	signatures = slices.DeleteFunc(signatures, func(other string) bool { return other == replaced })

	annotations := make(map[string]string, len(old)+2)
	maps.Copy(annotations, old)
	annotations[key] = value
	annotations[wellknown.ExplicitAnnotation] = strings.Join(append(signatures, signature(key, value)), ",")
	obj.SetAnnotations(annotations)
}

// ExplicitPolicy returns the value of a policy annotation that [SetPolicy] set on obj, or "".
func ExplicitPolicy(obj metav1.Object, key string) string {
	if annotations := obj.GetAnnotations(); signed(annotations, key) {
		return annotations[key]
	}
	return ""
}

// Heritable returns the annotations of an owner that would be read as policy on
// an object that copied them. Keep is not among them: it always holds.
func Heritable(owner map[string]string) map[string]string {
	var heritable map[string]string
	for key, value := range owner {
		if Ours(strings.ToLower(key)) && key != wellknown.KeepAnnotation {
			if heritable == nil {
				heritable = map[string]string{}
			}
			heritable[key] = value
		}
	}
	return heritable
}

// intendedPolicy reads the policy in annotations, after deleting from them what was only copied from the owner.
func intendedPolicy(annotations, inherited map[string]string) (Policy, error) {
	for key, value := range inherited {
		if held, ok := annotations[key]; ok && held == value && !signed(annotations, key) {
			delete(annotations, key)
		}
	}
	policy, err := ParsePolicy(annotations)
	if err != nil {
		return policy, err
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		helper, guarded := helpers[key]
		if guarded && !strings.EqualFold(annotations[key], "false") && !signed(annotations, key) {
			return policy, fmt.Errorf("annotation %s can take or delete objects, "+
				"so it counts only from apply.%s or apply.Decode: use one of them, or remove it", key, helper)
		}
	}
	return policy, nil
}
