package predicates

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wI2L/jsondiff"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

// explain returns the JSON patch from before to after, less what does not count.
func (d Dependent) explain(before, after client.Object) string {
	patch, err := jsondiff.Compare(before, after, jsondiff.Ignores(pointers(d.test().Ignore, "")...))
	if err != nil {
		return "unknown: the object cannot be encoded"
	}
	operations := make([]string, len(patch))
	for i, operation := range patch {
		// Annotations can hold a Secret's values too, so no value of one is shown.
		if mayBeSecret(after) {
			operation.Value = "***"
		}
		text, err := json.Marshal(operation)
		if err != nil {
			return "unknown: the patch cannot be encoded"
		}
		operations[i] = string(text)
	}
	return "[" + strings.Join(operations, ",") + "]"
}

func pointers(mask same.Mask, prefix string) []string {
	var all []string
	for field, inner := range mask {
		if inner == nil {
			all = append(all, prefix+"/"+field)
		}
		all = append(all, pointers(inner, prefix+"/"+field)...)
	}
	return all
}

func mayBeSecret(obj client.Object) bool {
	switch obj.(type) {
	case *corev1.Secret, *metav1.PartialObjectMetadata: // The latter does not always say what it describes.
		return true
	}
	return obj.GetObjectKind().GroupVersionKind().Kind == "Secret"
}

func typeName(obj client.Object) string {
	if kind := obj.GetObjectKind().GroupVersionKind().Kind; kind != "" {
		return kind
	}
	return fmt.Sprintf("%T", obj)
}
