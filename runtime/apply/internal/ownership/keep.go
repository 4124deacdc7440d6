package ownership

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/helm"
)

// MarkedKeep reports whether anyone has protected live, with our annotation or with Helm's.
func MarkedKeep(live *unstructured.Unstructured) bool {
	return object.MarkedKeep(live) || KeptAsInHelm(live)
}

// KeptAsInHelm reports whether another writer has put Helm's keep annotation on live. What an applier wrote does not
// count: there the annotation has been translated already, or was only copied from an owner that Helm installed.
func KeptAsInHelm(live *unstructured.Unstructured) bool {
	if !helm.Keeps(object.Annotation(live, helm.ResourcePolicyAnnotation)) {
		return false
	}
	return slices.ContainsFunc(fields.Entries(live), func(entry fields.Entry) bool {
		return ownsAnnotation(entry, helm.ResourcePolicyAnnotation) && !OwnsProof(entry)
	})
}

// LivePolicy reads the policy that is stored on a live object. What cannot be read counts as Keep.
func LivePolicy(live *unstructured.Unstructured) object.Policy {
	policy, err := object.ParsePolicy(live.GetAnnotations())
	policy.Keep = policy.Keep || err != nil || KeptAsInHelm(live)
	return policy
}
