// Package status sets the conventional fields of an object's status, where its Go type has them.
package status

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/statusfield"
)

var (
	conditionsType = reflect.TypeFor[*[]metav1.Condition]()
	externalType   = reflect.TypeFor[*map[string][]string]()
)

// A Status is the status of one object during one pass.
type Status struct {
	object reflect.Value
	// conditionType names the controller's condition.
	conditionType string
	// stored is that condition as the pass found it.
	stored metav1.Condition
}

// Of returns the status of obj, which points to a struct, for the controller of one type of condition.
// The status of Kubernetes' own kinds belongs to their own controllers, so it counts as having no fields.
func Of(obj metav1.Object, conditionType string) Status {
	s := Status{object: reflect.ValueOf(obj).Elem(), conditionType: conditionType}
	if strings.HasPrefix(s.object.Type().PkgPath(), "k8s.io/") {
		return Status{}
	}
	if own := s.condition(conditionType); own != nil {
		s.stored = *own
	}
	return s
}

// Set stores ready in Status.Conditions as the controller's condition, and its generation in
// Status.ObservedGeneration. If another controller keeps Ready, the generation is left to that
// controller: tools take a current generation to mean that Ready is current too.
func (s Status) Set(ready metav1.Condition) {
	ready.Type = s.conditionType
	if conditions := s.conditions(); conditions != nil {
		meta.SetStatusCondition(conditions, ready)
	}
	if s.conditionType != apply.ConditionReady && s.condition(apply.ConditionReady) != nil {
		return
	}
	if generation := s.field("ObservedGeneration", reflect.TypeFor[int64]()); generation.IsValid() {
		generation.SetInt(ready.ObservedGeneration)
	}
}

// Stored returns the controller's condition as the pass found it, which is zero if there was none.
func (s Status) Stored() metav1.Condition { return s.stored }

// KeepTransitionTime restores the time of the controller's condition if the pass ends with the
// status that it began with. Otherwise an observer that overrules the condition would flip
// it twice in every pass, and every pass would write.
func (s Status) KeepTransitionTime() {
	if own := s.condition(s.conditionType); own != nil && own.Status == s.stored.Status {
		own.LastTransitionTime = s.stored.LastTransitionTime
	}
}

func (s Status) condition(conditionType string) *metav1.Condition {
	if conditions := s.conditions(); conditions != nil {
		return meta.FindStatusCondition(*conditions, conditionType)
	}
	return nil
}

func (s Status) conditions() *[]metav1.Condition {
	field := s.field("Conditions", conditionsType.Elem())
	if !field.IsValid() {
		return nil
	}
	return field.Addr().Convert(conditionsType).Interface().(*[]metav1.Condition)
}

// External returns Status.External, in which an owner notes its resources outside the cluster,
// or nil if there is no such field.
func (s Status) External() *map[string][]string {
	field := s.field("External", externalType.Elem())
	if !field.IsValid() {
		return nil
	}
	return field.Addr().Convert(externalType).Interface().(*map[string][]string)
}

// ExternalOf returns the notes in Status.External.
// Unlike [Status.External] it never writes to obj, which may be a cache's.
func ExternalOf(obj metav1.Object) map[string][]string {
	object := reflect.ValueOf(obj).Elem()
	path := pathTo(object.Type(), "External", externalType.Elem())
	if path == nil {
		return nil
	}
	field, err := object.FieldByIndexErr(path)
	if err != nil || field.IsZero() {
		return nil
	}
	return reflect.Indirect(field).Convert(externalType.Elem()).Interface().(map[string][]string)
}

// KeepExternal returns a func that puts the notes in Status.External back as they are now.
func KeepExternal(obj metav1.Object) (restore func()) {
	notes := maps.Clone(ExternalOf(obj))
	for kind, names := range notes {
		notes[kind] = slices.Clone(names)
	}
	return func() {
		if !maps.EqualFunc(notes, ExternalOf(obj), slices.Equal) {
			*Status{object: reflect.ValueOf(obj).Elem()}.External() = notes
		}
	}
}

// pathTo returns the index in t of the status's field that [Status.field] describes, or nil.
func pathTo(t reflect.Type, name string, want reflect.Type) []int {
	path := statusfield.Index(t)
	if path == nil {
		return nil
	}
	status := withoutPointer(t.FieldByIndex(path).Type)
	if status.Kind() != reflect.Struct {
		return nil
	}
	field, ok := status.FieldByName(name)
	if !ok || !withoutPointer(field.Type).AssignableTo(want) {
		return nil
	}
	return slices.Concat(path, field.Index)
}

// field returns the status's field of the given name, if it is of the wanted type or
// is a pointer to that type, and otherwise the zero Value. It allocates the pointers on the way.
func (s Status) field(name string, want reflect.Type) reflect.Value {
	if !s.object.IsValid() {
		return reflect.Value{}
	}
	path := pathTo(s.object.Type(), name, want)
	if path == nil {
		return reflect.Value{}
	}
	value := s.object
	for _, i := range path {
		value = value.Field(i)
		if value.Kind() == reflect.Pointer && value.IsNil() {
			value.Set(reflect.New(value.Type().Elem()))
		}
		value = reflect.Indirect(value)
	}
	return value
}

func withoutPointer(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
