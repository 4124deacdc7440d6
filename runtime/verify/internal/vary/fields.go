// Package vary derives owners from a sample and the schema of their CRD. It sends no request.
package vary

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// A Schema describes a value of a custom resource.
type Schema = apiextensionsv1.JSONSchemaProps

// A Field is one place in an owner. Of a list or a map, it is in the first entry.
type Field struct {
	// Name is the path as people write it, such as spec.ports[*].name.
	Name string
	// FreeForm says that the schema allows anything here, so the values are derived from the sample alone.
	FreeForm bool

	steps []step
	// sample is the sample's value, or nil.
	sample any
}

// A step enters a property or a map's entry by its key, or else the first item of a list.
type step struct {
	key    string
	isItem bool
	// schema describes the value that the step enters.
	schema *Schema
}

func (f Field) schema() *Schema { return f.steps[len(f.steps)-1].schema }

// Fields returns every field at and below the property root of the owners of a schema. The fields that the
// sample has come first, and then the shallowest. random orders those that are alike in that.
func Fields(schema *Schema, root string, sample map[string]any, random *rand.Rand) []Field {
	property, defined := schema.Properties[root]
	if !defined {
		return nil
	}
	all := []Field{{Name: root, steps: []step{{key: root, schema: &property}}, sample: sample[root]}}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].children()...)
	}
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	slices.SortStableFunc(all, func(a, b Field) int { return cmp.Compare(a.rank(), b.rank()) })
	return all
}

func (f Field) rank() int {
	const deepest = 1000
	if f.sample == nil {
		return deepest + len(f.steps)
	}
	return len(f.steps)
}

func (f Field) children() []Field {
	schema := f.schema()
	entries, _ := f.sample.(map[string]any)
	items, _ := f.sample.([]any)
	freeForm := f.FreeForm || isFreeForm(schema)
	var children []Field
	add := func(name string, next step, sample any) {
		steps := append(slices.Clip(f.steps), next)
		children = append(children, Field{Name: name, FreeForm: freeForm, steps: steps, sample: sample})
	}
	switch {
	case freeForm && len(items) > 0:
		add(f.Name+"[*]", step{isItem: true, schema: &Schema{}}, items[0])
	case freeForm:
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			add(jsonpath.Child(f.Name, key), step{key: key, schema: &Schema{}}, entries[key])
		}
	case itemsOf(schema) != nil:
		add(f.Name+"[*]", step{isItem: true, schema: itemsOf(schema)}, append(items, nil)[0])
	case entriesOf(schema) != nil:
		key := append(slices.Sorted(maps.Keys(entries)), keyOf(0))[0]
		add(f.Name+"[*]", step{key: key, schema: entriesOf(schema)}, entries[key])
	default:
		for _, key := range slices.Sorted(maps.Keys(schema.Properties)) {
			add(jsonpath.Child(f.Name, key), step{key: key, schema: new(schema.Properties[key])}, entries[key])
		}
	}
	return children
}

func isFreeForm(s *Schema) bool {
	return len(s.Properties) == 0 && s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields
}

func itemsOf(s *Schema) *Schema {
	if s.Items == nil {
		return nil
	}
	return s.Items.Schema
}

func entriesOf(s *Schema) *Schema {
	if s.AdditionalProperties == nil {
		return nil
	}
	return s.AdditionalProperties.Schema
}

// With returns a copy of owner in which the field has value, or is absent if value is nil. What lies on the
// way to the field is added with the fields that it requires.
func (f Field) With(owner map[string]any, value any) map[string]any {
	return set(runtime.DeepCopyJSON(owner), f.steps, runtime.DeepCopyJSONValue(value)).(map[string]any)
}

// set changes holder, and returns it.
func set(holder any, steps []step, value any) any {
	next := steps[0]
	items, _ := holder.([]any)
	entries, _ := holder.(map[string]any)
	if len(steps) > 1 {
		child := entries[next.key]
		if next.isItem {
			child = append(items, nil)[0]
		}
		if child == nil {
			child = least(next.schema, 0)
		}
		value = set(child, steps[1:], value)
	}

	if next.isItem {
		others := items[min(1, len(items)):]
		if value == nil {
			return append([]any{}, others...)
		}
		return append([]any{value}, others...)
	}
	if entries == nil {
		entries = map[string]any{}
	}
	entries[next.key] = value
	if value == nil {
		delete(entries, next.key)
	}
	return entries
}

// Within reports whether the field of the given name is parent, or lies below it.
func Within(name, parent string) bool {
	rest, found := strings.CutPrefix(name, parent)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
