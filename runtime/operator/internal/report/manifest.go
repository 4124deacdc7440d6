package report

import (
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// hidden is not base64, so a server refuses a Secret that was printed with it.
const hidden = "(hidden)"

// Manifest writes obj as a YAML document, without status and without the values of a
// Secret. A typed object gets the given kind.
func Manifest(w io.Writer, obj runtime.Object, kind schema.GroupVersionKind) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
	if err != nil {
		return err
	}
	printed := &unstructured.Unstructured{Object: content}
	if _, decoded := obj.(runtime.Unstructured); !decoded {
		printed.SetGroupVersionKind(kind)
	}
	delete(content, "status")
	dropExplicit(content)
	if kind.GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		hideValues(printed)
	}
	text, err := yaml.Marshal(content)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "---\n%s", text)
	return err
}

// dropExplicit looks at every depth, since a pod template may share its workload's annotations.
func dropExplicit(value any) {
	switch value := value.(type) {
	case map[string]any:
		delete(value, wellknown.ExplicitAnnotation)
		for _, field := range value {
			dropExplicit(field)
		}
	case []any:
		for _, item := range value {
			dropExplicit(item)
		}
	}
}

// hideValues lists all keys under data, where the server stores them.
func hideValues(secret *unstructured.Unstructured) {
	keys := map[string]any{}
	for _, name := range []string{"data", "stringData"} {
		values, _ := secret.Object[name].(map[string]any)
		for key := range values {
			keys[key] = hidden
		}
		delete(secret.Object, name)
	}
	if len(keys) > 0 {
		secret.Object["data"] = keys
	}
	// A copy of a Secret that kubectl wrote has the values in here too.
	unstructured.RemoveNestedField(secret.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
}
