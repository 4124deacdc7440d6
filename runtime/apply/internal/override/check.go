package override

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// takeKind removes apiVersion and kind from patch, which may repeat the object's, as in kustomize.
func (t target) takeKind(patch map[string]any) error {
	var errs []error
	for _, field := range [][2]string{{"apiVersion", t.kind.GroupVersion().String()}, {"kind", t.kind.Kind}} {
		name, want := field[0], field[1]
		if stated, ok := patch[name]; ok && want != "" && stated != any(want) {
			errs = append(errs, fmt.Errorf("%s: it is %s, and may not be changed", name, want))
		}
		delete(patch, name)
	}
	return errors.Join(errs...)
}

// checkFields looks at the patch and not at its result, in which a misspelt field that is set to null would not show.
func (t target) checkFields(patch map[string]any) error {
	fields, err := t.withoutDirectives(patch, "")
	if err != nil || t.goType == nil {
		return err
	}
	return convert.Strictly(fields.(map[string]any), reflect.New(t.goType).Interface())
}

func isDirective(key string) bool {
	return key == "$patch" || key == "$retainKeys" ||
		strings.HasPrefix(key, "$setElementOrder/") || strings.HasPrefix(key, "$deleteFromPrimitiveList/")
}

// withoutDirectives returns a copy of the value at path that has only fields.
func (t target) withoutDirectives(value any, path string) (_ any, err error) {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if !isDirective(key) {
				fields[key], err = t.withoutDirectives(value[key], jsonpath.Child(path, key))
			} else if !t.strategic {
				err = fmt.Errorf("%s: a custom kind takes a JSON merge patch, which has no directives",
					jsonpath.Child(path, key))
			}
			if err != nil {
				return nil, err
			}
		}
		return fields, nil
	case []any:
		items := slices.Clone(value)
		for i, item := range items {
			itemPath := fmt.Sprintf("%s[%d]", path, i)
			if item == nil && t.strategic {
				return nil, fmt.Errorf("%s: the item is empty", itemPath)
			}
			if items[i], err = t.withoutDirectives(item, itemPath); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	return value, nil
}

// checkProtected compares the objects, and so also sees what a null or a directive has removed.
func checkProtected(original, merged map[string]any) error {
	before, after := protected(original), protected(merged)
	all := maps.Clone(before)
	maps.Copy(all, after)
	var errs []error
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if !reflect.DeepEqual(before[path], after[path]) {
			errs = append(errs, fmt.Errorf("%s: an override may not change it", path))
		}
	}
	return errors.Join(errs...)
}

// protected returns, by path, the object's kind, its status, and all of its metadata
// but the labels and annotations that mean nothing to the applier.
func protected(obj map[string]any) map[string]any {
	fields := map[string]any{"apiVersion": obj["apiVersion"], "kind": obj["kind"], "status": obj["status"]}
	metadata, _ := obj["metadata"].(map[string]any)
	for name, value := range metadata {
		path := jsonpath.Child("metadata", name)
		if name != "labels" && name != "annotations" {
			fields[path] = value
			continue
		}
		entries, _ := value.(map[string]any)
		for key, entry := range entries {
			if strings.Contains(strings.ToLower(key), wellknown.Domain+"/") {
				fields[jsonpath.Child(path, key)] = entry
			}
		}
	}
	return fields
}
