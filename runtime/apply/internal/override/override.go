// Package override applies an end user's patch to a desired object. The patch may
// change what the object holds, but not which object it is or what the applier does with it.
package override

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	k8sjson "sigs.k8s.io/json"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// Apply returns a copy of obj with patch applied. A nil obj, or any with an empty
// patch, is returned as it is. After an error the result is nil.
//
// The patch is JSON or YAML: a strategic merge patch for Kubernetes' own kinds, and a
// JSON merge patch for others. An error names the path of each field that the kind lacks
// or that may not be changed. An unstructured custom object has no schema to check against.
func Apply[T client.Object](obj T, patch []byte) (T, error) {
	if v := reflect.ValueOf(obj); !v.IsValid() || v.IsNil() {
		return obj, nil
	}
	target := describe(obj)
	patched, err := target.apply(obj, patch)
	if err != nil {
		var none T
		return none, fmt.Errorf("override of %s %q: %w", target.kind.Kind, obj.GetName(), err)
	}
	return patched.(T), nil
}

// A target is what is known of an object's kind.
type target struct {
	// kind has no version if the object is a custom one without its TypeMeta.
	kind schema.GroupVersionKind
	// goType is the kind's struct, or nil.
	goType    reflect.Type
	strategic bool
}

func describe(obj client.Object) target {
	t := target{kind: obj.GetObjectKind().GroupVersionKind()}
	if _, untyped := obj.(runtime.Unstructured); untyped {
		t.goType = scheme.Scheme.AllKnownTypes()[t.kind]
	} else {
		t.goType = reflect.TypeOf(obj).Elem()
		if kinds, _, err := scheme.Scheme.ObjectKinds(obj); err == nil {
			t.kind = kinds[0]
		} else if t.kind.Kind == "" {
			t.kind.Kind = t.goType.Name()
		}
	}
	// Programs add their own kinds to client-go's scheme, so being in it proves nothing.
	t.strategic = t.goType != nil && strings.HasPrefix(t.goType.PkgPath(), "k8s.io/")
	return t
}

func (t target) apply(obj client.Object, text []byte) (client.Object, error) {
	patch, err := parse(text)
	if err != nil || len(patch) == 0 {
		return obj, err
	}
	if err := errors.Join(t.takeKind(patch), t.checkFields(patch)); err != nil {
		return nil, err
	}
	original, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
	if err != nil {
		return nil, err
	}
	if t.kind.GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		dropShadowingStringData(original, patch)
	}
	merged, err := t.merge(original, patch)
	if err != nil {
		return nil, jsonpath.AtFault(patch, err, jsonpath.ToListItem, func(part map[string]any) error {
			_, err := t.merge(original, part)
			return err
		})
	}
	if err := checkProtected(original, merged); err != nil {
		return nil, err
	}

	patched := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
	if untyped, ok := patched.(runtime.Unstructured); ok {
		untyped.SetUnstructuredContent(merged)
		return patched, nil
	}
	return patched, runtime.DefaultUnstructuredConverter.FromUnstructured(merged, patched)
}

// merge changes neither argument.
func (t target) merge(original, patch map[string]any) (merged map[string]any, err error) {
	if t.strategic {
		defer func() {
			// Kubernetes' code trusts the types of a directive's values.
			if value := recover(); value != nil {
				merged, err = nil, fmt.Errorf("a directive is malformed: %v", value)
			}
		}()
		blank := reflect.New(t.goType).Interface()
		return strategicpatch.StrategicMergeMapPatch(runtime.DeepCopyJSON(original), runtime.DeepCopyJSON(patch), blank)
	}
	originalJSON, originalErr := json.Marshal(original)
	patchJSON, patchErr := json.Marshal(patch)
	if err := errors.Join(originalErr, patchErr); err != nil {
		return nil, err
	}
	mergedJSON, err := jsonpatch.MergePatch(originalJSON, patchJSON)
	if err != nil {
		return nil, err
	}
	err = k8sjson.UnmarshalCaseSensitivePreserveInts(mergedJSON, &merged)
	return merged, err
}

// dropShadowingStringData lets a patch to a Secret's data count. The server would prefer stringData.
func dropShadowingStringData(secret, patch map[string]any) {
	stringData, _ := secret["stringData"].(map[string]any)
	data, _ := patch["data"].(map[string]any)
	for key := range data {
		delete(stringData, key)
	}
}
