package object

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Normalise returns what obj asks for, and its policy: a copy without status, the
// server's metadata, nulls or any applier's bookkeeping. Annotations that equal
// those in inherited were copied from the owner, and are not policy.
func Normalise(
	obj runtime.Object, kind schema.GroupVersionKind, inherited map[string]string,
) (*unstructured.Unstructured, Policy, error) {
	content, err := convert.ToUnstructured(obj)
	if err == nil {
		err = CheckDepth(content.Object)
	}
	if err != nil {
		return nil, Policy{}, err
	}
	content.SetGroupVersionKind(kind)
	delete(content.Object, "status")
	if KeyValue(kind.GroupKind()) {
		if err := normaliseData(content.Object, kind.GroupKind()); err != nil {
			return nil, Policy{}, err
		}
	}
	// In a manifest of a custom kind, a null or an empty value may be data.
	if _, untyped := obj.(runtime.Unstructured); untyped && !BuiltIn(kind.Group) {
		dropUnset(map[string]any{"metadata": content.Object["metadata"]})
	} else {
		dropUnset(content.Object)
	}
	if err := normaliseMetadata(content); err != nil {
		return nil, Policy{}, err
	}
	if BuiltIn(kind.Group) {
		if err := checkEnv(content.Object); err != nil {
			return nil, Policy{}, err
		}
	}
	policy, err := takePolicy(content, inherited)
	for key, value := range content.Object {
		if key != "metadata" {
			dropBookkeeping(value, inherited)
		}
	}
	return content, policy, err
}

var authoredMetadata = []string{
	"name", "generateName", "namespace", "labels", "annotations", "ownerReferences", "finalizers",
}

func normaliseMetadata(content *unstructured.Unstructured) error {
	metadata := Map(content.Object, "metadata")
	maps.DeleteFunc(metadata, func(key string, _ any) bool { return !slices.Contains(authoredMetadata, key) })
	if content.GetName() == "" && content.GetGenerateName() == "" {
		return errors.New("metadata.name must be set, to a string")
	}
	if _, ok := metadata["namespace"].(string); !ok && metadata["namespace"] != nil {
		return errors.New("metadata.namespace must be a string: quote it")
	}
	for _, field := range []string{"labels", "annotations"} {
		if err := CheckStrings(metadata[field], "metadata."+field); err != nil {
			return err
		}
	}
	maps.DeleteFunc(Map(metadata, "labels"), func(key string, _ any) bool {
		return key == wellknown.ManagerLabel || key == wellknown.SetLabel || IsRolloutLabel(key)
	})
	return nil
}

// CheckStrings returns an error, which holds no value, unless value is unset or a map of strings.
func CheckStrings(value any, path string) error {
	entries, ok := value.(map[string]any)
	if !ok && value != nil {
		return fmt.Errorf("%s must be a map of strings", path)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if _, ok := entries[key].(string); !ok && entries[key] != nil {
			return fmt.Errorf("%s must be a string: quote it", jsonpath.Child(path, key))
		}
	}
	return nil
}

func takePolicy(content *unstructured.Unstructured, inherited map[string]string) (Policy, error) {
	annotations := content.GetAnnotations()
	policy, err := intendedPolicy(annotations, inherited)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		isUnstored := Ours(key) && !slices.Contains(StoredPolicy, key)
		// kubectl's annotation describes another object, and may hold a Secret's values.
		return isUnstored || wellknown.IsRecord(key) || key == corev1.LastAppliedConfigAnnotation
	})
	content.SetAnnotations(annotations)
	return policy, err
}

// dropBookkeeping removes our annotations from wherever an owner's were copied to, such
// as a pod template. The record changes as hooks run, and would change the object with it.
// It reports whether that emptied value, which then goes too: the object must be the
// same before and after its owner gets a record.
func dropBookkeeping(value any, inherited map[string]string) (emptied bool) {
	switch value := value.(type) {
	case map[string]any:
		before := len(value)
		for key, child := range value {
			_, copied := inherited[key]
			if copied || wellknown.IsRecord(key) || slices.Contains(bookkeeping, key) {
				delete(value, key)
				continue
			}
			if childEmptied := dropBookkeeping(child, inherited); childEmptied && key != "metadata" {
				delete(value, key)
			}
		}
		return before > 0 && len(value) == 0
	case []any:
		for _, item := range value {
			dropBookkeeping(item, inherited)
		}
	}
	return false
}

// normaliseData keeps keys whose value is nil, which Go's empty byte slices often
// are, and folds stringData into data, since the server never stores it.
func normaliseData(content map[string]any, kind schema.GroupKind) error {
	for _, field := range append([]string{"stringData"}, DataFields...) {
		if err := CheckStrings(content[field], field); err != nil {
			return err
		}
		entries := Map(content, field)
		for key, value := range entries {
			if value == nil {
				entries[key] = ""
			}
		}
		if len(entries) == 0 {
			delete(content, field)
		}
	}
	if kind == Secret {
		for key, value := range Map(content, "stringData") {
			text, _ := value.(string)
			Path{{Field: "data"}, {Field: key}}.Set(content, base64.StdEncoding.EncodeToString([]byte(text)))
		}
		delete(content, "stringData")
	}
	return nil
}

// dropUnset removes what Go's types send without meaning it. Other empty maps and
// lists stay: emptyDir: {} is a volume and podSelector: {} selects every pod.
func dropUnset(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if child == nil {
				delete(value, key)
			}
			dropUnset(child)
		}
		metadata := Map(value, "metadata")
		for _, field := range []string{"labels", "annotations"} {
			if entries, ok := metadata[field].(map[string]any); ok && len(entries) == 0 {
				delete(metadata, field)
			}
		}
	case []any:
		for _, item := range value {
			// protocol is part of a port's key, and an empty one is not defaulted there.
			if port, ok := item.(map[string]any); ok && port["protocol"] == "" {
				delete(port, "protocol")
			}
			dropUnset(item)
		}
	}
}

// checkEnv finds a repeated variable, which an Update accepts and an apply refuses obscurely.
func checkEnv(content map[string]any) error {
	pod := PodSpec(content)
	for _, container := range slices.Concat(Items(pod["initContainers"]), Items(pod["containers"])) {
		seen := map[string]bool{}
		for _, variable := range Items(container["env"]) {
			if seen[Name(variable)] {
				return fmt.Errorf("container %q sets the variable %q twice", container["name"], Name(variable))
			}
			seen[Name(variable)] = true
		}
	}
	return nil
}
