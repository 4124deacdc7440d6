package vary

import (
	"math"
	"reflect"
	"slices"
	"strconv"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
)

const (
	// manyEntries is enough to show that a renderer ranges over a map.
	manyEntries = 5
	// largeNumber stands in for a missing maximum, and largestNumber caps any, since a renderer may count up to it.
	largeNumber   = 100
	largestNumber = 100_000
)

// A Value is something to try in a field.
type Value struct {
	// JSON is nil for a field that is absent.
	JSON any
	// Extreme marks a value at an upper bound, which may make a great many objects or pods.
	Extreme bool
}

// Values returns what to try in the field: nothing, the sample's value and its neighbours, the bounds, and each
// value of an enum. The schema may refuse some of them.
func (f Field) Values() []Value {
	schema := f.schema()
	ordinary, extreme := append([]any{nil, f.sample}, neighbours(f.sample)...), []any(nil)
	switch {
	case f.FreeForm || isFreeForm(schema):
	case len(schema.Enum) > 0:
		ordinary = append(ordinary, enumOf(schema)...)
	case schema.XIntOrString:
		ordinary = append(ordinary, int64(0), int64(1), int64(2))
	case schema.Type == "boolean":
		ordinary = append(ordinary, true, false)
	case schema.Type == "integer" || schema.Type == "number":
		lowest, highest := boundsOf(schema, -1, largeNumber)
		ordinary, extreme = append(ordinary, lowest, int64(0), least(schema, 0), least(schema, 1)), []any{highest}
	case schema.Type == "string":
		ordinary, extreme = append(ordinary, "", least(schema, 0), least(schema, 1)), []any{longestString(schema)}
	case itemsOf(schema) != nil:
		twice := []any{least(itemsOf(schema), 0), least(itemsOf(schema), 0)}
		ordinary = append(ordinary, []any{}, listOf(schema, 1), twice, listOf(schema, upTo(schema.MaxItems)))
	case entriesOf(schema) != nil:
		ordinary = append(ordinary, map[string]any{}, mapOf(schema, 1), mapOf(schema, upTo(schema.MaxProperties)))
	default:
		ordinary = append(ordinary, least(schema, 0))
	}

	var values []Value
	for i, value := range append(ordinary, extreme...) {
		isSame := func(other Value) bool { return reflect.DeepEqual(other.JSON, value) }
		if !slices.ContainsFunc(values, isSame) {
			values = append(values, Value{JSON: value, Extreme: i >= len(ordinary)})
		}
	}
	return values
}

// neighbours returns values that are much like value, and so probably mean something too.
func neighbours(value any) []any {
	switch value := value.(type) {
	case bool:
		return []any{!value}
	case int64:
		return []any{value + 1}
	case string:
		return []any{nextString(value)}
	}
	return nil
}

// least returns a value that has only what the schema requires. Another n gives another value, where there is one.
func least(s *Schema, n int) any {
	switch {
	case len(s.Enum) > 0:
		return enumOf(s)[n%len(s.Enum)]
	case s.Type == "boolean":
		return n%2 == 0
	case s.Type == "integer" || s.Type == "number" || s.XIntOrString:
		lowest, highest := boundsOf(s, 1, largestNumber)
		return min(max(lowest, 1)+int64(n), highest)
	case s.Type == "string":
		return ordinaryString(s, n)
	case itemsOf(s) != nil:
		return listOf(s, 1)
	case entriesOf(s) != nil:
		return mapOf(s, 1)
	}
	object := map[string]any{}
	for _, name := range s.Required {
		object[name] = least(new(s.Properties[name]), n)
	}
	return object
}

func enumOf(s *Schema) []any {
	values := make([]any, len(s.Enum))
	for i, encoded := range s.Enum {
		_ = utiljson.Unmarshal(encoded.Raw, &values[i]) // It was decoded from JSON.
	}
	return values
}

// boundsOf returns the least and the greatest integer that the schema allows, or the given ones if it sets none.
func boundsOf(s *Schema, lowest, highest int64) (int64, int64) {
	if s.Minimum != nil {
		lowest = int64(math.Ceil(max(*s.Minimum, -largestNumber)))
	}
	if s.Maximum != nil {
		highest = int64(math.Floor(min(*s.Maximum, largestNumber)))
	}
	if s.ExclusiveMinimum {
		lowest++
	}
	if s.ExclusiveMaximum {
		highest--
	}
	return lowest, max(lowest, highest)
}

func upTo(limit *int64) int { return int(min(ptr.Deref(limit, manyEntries), manyEntries)) }

func listOf(s *Schema, length int) []any {
	items := make([]any, max(length, int(ptr.Deref(s.MinItems, 0))))
	for i := range items {
		items[i] = least(itemsOf(s), i)
	}
	return items
}

func mapOf(s *Schema, length int) map[string]any {
	entries := map[string]any{}
	for i := range max(length, int(ptr.Deref(s.MinProperties, 0))) {
		entries[keyOf(i)] = least(entriesOf(s), i)
	}
	return entries
}

func keyOf(n int) string { return "key" + strconv.Itoa(n) }
