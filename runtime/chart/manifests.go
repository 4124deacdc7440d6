package chart

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/redact"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// domain is in the name of every label and annotation that an applier reads.
const domain = wellknown.Domain + "/"

// parseManifests reads objects as Helm does, which unlike apply.Decode allows a repeated key.
// It drops the applier's own labels and annotations, since values may have set them.
// ending is added to each document.
func parseManifests(text, ending string) ([]*unstructured.Unstructured, error) {
	documents := releaseutil.SplitManifests(text)
	names := releaseutil.BySplitManifestsOrder(slices.Collect(maps.Keys(documents)))
	sort.Sort(names)
	var objects []*unstructured.Unstructured
	for i, name := range names {
		var value any
		encoded, err := yaml.YAMLToJSON([]byte(strings.TrimSuffix(documents[name]+ending, "\n") + "\n"))
		if err == nil {
			err = utiljson.Unmarshal(encoded, &value)
		}
		if err == nil {
			objects, err = appendObjects(objects, value)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, redact.ParserError(err))
		}
	}
	return objects, nil
}

func appendObjects(objects []*unstructured.Unstructured, value any) (_ []*unstructured.Unstructured, err error) {
	obj := &unstructured.Unstructured{Object: mapAt(value)}
	items, hasItems := obj.Object["items"]
	switch {
	case value == nil:
		return objects, nil
	case hasItems && strings.HasSuffix(obj.GetKind(), "List"):
		items, _ := items.([]any)
		for _, item := range items {
			if objects, err = appendObjects(objects, item); err != nil {
				return nil, err
			}
		}
		return objects, nil
	case obj.GroupVersionKind().Version == "" || obj.GetKind() == "":
		return nil, errors.New("it is not an object with an apiVersion and a kind")
	}
	for _, field := range []string{"labels", "annotations"} {
		entries := mapAt(obj.Object, "metadata", field)
		for key, value := range entries {
			switch _, isString := value.(string); {
			case strings.Contains(strings.ToLower(key), domain):
				delete(entries, key)
			case value == nil:
				entries[key] = ""
			case !isString:
				return nil, fmt.Errorf("metadata.%s[%s] is not a string: quote it", field, key)
			}
		}
	}
	return append(objects, obj), nil
}

// mapAt returns the map that keys lead to, not a copy, or nil.
func mapAt(value any, keys ...string) map[string]any {
	fields, _ := value.(map[string]any)
	for _, key := range keys {
		fields, _ = fields[key].(map[string]any)
	}
	return fields
}

func annotation(obj *unstructured.Unstructured, key string) string {
	value, _ := mapAt(obj.Object, "metadata", "annotations")[key].(string)
	return value
}

func idOf(obj *unstructured.Unstructured) apply.ID {
	kind := obj.GroupVersionKind()
	return apply.ID{Group: kind.Group, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// stub returns an object of the core group that has only its identity.
func stub(kind, namespace, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"namespace": namespace, "name": name},
	}}
}
