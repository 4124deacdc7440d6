package generated

import (
	"encoding/base64"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/scalars"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/helm"
)

// An Object names an object. A part of the name that is generated is written as "*".
type Object struct {
	// Kind has the group after a dot, unless that is the core group.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// ObjectOf returns the name of obj.
func ObjectOf(obj *unstructured.Unstructured) Object {
	return Object{obj.GroupVersionKind().GroupKind().String(), obj.GetNamespace(), obj.GetName()}
}

func (o Object) matches(pattern Object) bool {
	before, after, isGenerated := strings.Cut(pattern.Name, "*")
	if isGenerated && strings.HasPrefix(o.Name, before) && strings.HasSuffix(o.Name, after) {
		o.Name = pattern.Name
	}
	return o == pattern
}

// IsSecret reports whether the object is a Secret.
func (o Object) IsSecret() bool { return o.Kind == "Secret" }

// A Field names a scalar of an object. A key of a Secret is under /data/, also if the template has it in stringData.
type Field struct {
	Object
	Path string `json:"path"`
}

const dataPath = "/data/"

func (f Field) String() string {
	object := f.Kind + " " + strings.TrimPrefix(f.Namespace+"/"+f.Name, "/")
	if key, ok := strings.CutPrefix(f.Path, dataPath); ok {
		return fmt.Sprintf("the key %q of the %s", key, object)
	}
	return fmt.Sprintf("the field %s of the %s", f.Path, object)
}

func (f Field) isSecretKey() bool { return f.IsSecret() && strings.HasPrefix(f.Path, dataPath) }

// Fields holds the text of each field. The keys of a Secret are decoded.
type Fields map[Field]string

// FieldsOf returns the fields of objects.
func FieldsOf(objects ...*unstructured.Unstructured) Fields {
	fields := Fields{}
	for _, obj := range objects {
		fields.add(ObjectOf(obj), obj)
	}
	return fields
}

func (f Fields) add(name Object, obj *unstructured.Unstructured) {
	edit(name, obj, func(field Field, text string) string {
		f[field] = text
		return text
	})
}

// Edit puts the result of change in the place of each string of obj.
func Edit(obj *unstructured.Unstructured, change func(field Field, text string) string) {
	edit(ObjectOf(obj), obj, change)
}

func edit(name Object, obj *unstructured.Unstructured, change func(field Field, text string) string) {
	plainKeys, _ := obj.Object["stringData"].(map[string]any)
	scalars.Replace(obj.Object, func(path string, value any) any {
		field := Field{name, path}
		text, isString := value.(string)
		if !isString {
			if value != nil {
				change(field, fmt.Sprint(value))
			}
			return value
		}
		if key, ok := strings.CutPrefix(path, "/stringData/"); ok && name.IsSecret() {
			return change(Field{name, dataPath + key}, text)
		}
		if !field.isSecretKey() {
			return change(field, text)
		}
		plain, err := base64.StdEncoding.DecodeString(text)
		if _, overridden := plainKeys[strings.TrimPrefix(path, dataPath)]; overridden || err != nil {
			return text
		}
		if changed := change(field, string(plain)); changed != string(plain) {
			return base64.StdEncoding.EncodeToString([]byte(changed))
		}
		return text
	})
}

// names identify the objects of a rendering, in their order. They let the fields of two runs of the
// templates be compared although an object's name is generated, or is not unique.
type names []Object

// namesOf compares two runs that differ only in their generated values.
func namesOf(objects, others []*unstructured.Unstructured) names {
	var all names
	for i, obj := range objects {
		name := ObjectOf(obj)
		if len(others) == len(objects) && others[i].GetName() != name.Name {
			start, end := difference(name.Name, others[i].GetName())
			start, end = wholeWords(name.Name, start, end)
			name.Name = name.Name[:start] + "*" + name.Name[end:]
		}
		all = append(all, name)
	}
	// A hook may have the name of an ordinary object, or of another hook.
	seen := map[Object]int{}
	for _, hooks := range []bool{false, true} {
		for i, name := range all {
			if _, isHook := objects[i].GetAnnotations()[helm.HookAnnotation]; isHook != hooks {
				continue
			}
			seen[name]++
			if seen[name] > 1 {
				all[i].Name += fmt.Sprintf(" (%d)", seen[name])
			}
		}
	}
	return all
}

func (n names) of(objects []*unstructured.Unstructured, i int) Object {
	if len(n) == len(objects) && strings.ContainsAny(n[i].Name, "* ") {
		return n[i]
	}
	return ObjectOf(objects[i])
}

func (n names) fieldsOf(objects []*unstructured.Unstructured) Fields {
	fields := Fields{}
	for i, obj := range objects {
		fields.add(n.of(objects, i), obj)
	}
	return fields
}
