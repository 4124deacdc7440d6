package object

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// longText is the length from which a string is a payload, such as a certificate or a file.
const longText = 256

// Abridge returns a copy of obj with each long string replaced by one that packs into
// next to nothing. Two objects that are both abridged differ where they did before.
func Abridge(obj *unstructured.Unstructured) *unstructured.Unstructured {
	short := obj.DeepCopy()
	abridge(short.Object)
	return short
}

func abridge(value any) any {
	switch value := value.(type) {
	case string:
		if len(value) >= longText {
			return strings.Repeat("#", longText) + Hash(value) // No string that is left as it is can equal this.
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
