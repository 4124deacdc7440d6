package object

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// longText is the length from which a string is a payload, such as a certificate or a file.
const longText = 256

// Abridge replaces each long string in obj by its hash, and returns obj. Two objects
// that are both abridged differ where they did before.
func Abridge(obj *unstructured.Unstructured) *unstructured.Unstructured {
	abridge(obj.Object)
	return obj
}

func abridge(value any) any {
	switch value := value.(type) {
	case string:
		if len(value) >= longText {
			return Hash(value)
		}
	case []any:
		for i, item := range value {
			value[i] = abridge(item)
		}
	case map[string]any:
		for key, field := range value {
			value[key] = abridge(field)
		}
	}
	return value
}

func hasLongText(value any) bool {
	switch value := value.(type) {
	case string:
		return len(value) >= longText
	case []any:
		return slices.ContainsFunc(value, hasLongText)
	case map[string]any:
		for _, field := range value {
			if hasLongText(field) {
				return true
			}
		}
	}
	return false
}
