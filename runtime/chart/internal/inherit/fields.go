// Package inherit carries over what templates made up when Helm rendered them.
//
// A password can usually be found in Helm's manifest, and is then used as if we had made it.
// What cannot be worked back to a call, such as a checksum or a certificate whose authority's
// key is lost, is pinned: the field keeps Helm's value for as long as ours does not change.
package inherit

import (
	"encoding/base64"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Fields are the scalars of some objects, each under the object's identity and its path.
type Fields map[string]any

// FieldsOf returns the fields of objects.
func FieldsOf(objects []*unstructured.Unstructured) Fields {
	fields := Fields{}
	replaceScalars(objects, func(path string, value any) any {
		fields[path] = value
		return value
	})
	return fields
}

func replaceScalars(objects []*unstructured.Unstructured, replace func(path string, value any) any) {
	for _, obj := range objects {
		walk(obj.GroupVersionKind().GroupKind().String()+" "+obj.GetNamespace()+" "+obj.GetName()+" ", obj.Object, replace)
	}
}

func walk(path string, value any, replace func(path string, value any) any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			value[key] = walk(path+"/"+key, inner, replace)
		}
	case []any:
		named := map[string]bool{}
		for i, item := range value {
			fields, _ := item.(map[string]any)
			key, _ := fields["name"].(string)
			if key == "" || named[key] {
				key = strconv.Itoa(i)
			}
			named[key] = true
			value[i] = walk(path+"/"+key, item, replace)
		}
	default:
		return replace(path, value)
	}
	return value
}

func isPodAnnotation(path string) bool {
	return strings.Contains(path, "/template/metadata/annotations/")
}

// decoded returns what text is the base64 of.
func decoded(text string) (string, bool) {
	data, err := base64.StdEncoding.DecodeString(text)
	return string(data), err == nil && text != ""
}
