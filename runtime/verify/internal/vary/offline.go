package vary

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// An Admitter stands in for an API server's defaulting and validation. It does not know CEL rules.
type Admitter struct {
	schema  *Schema
	openAPI *spec.Schema
}

// NewAdmitter returns the Admitter for the owners of a schema.
func NewAdmitter(schema *Schema) (*Admitter, error) {
	encoded, err := json.Marshal(schema)
	if err != nil {
		return nil, err
	}
	a := &Admitter{schema: schema, openAPI: &spec.Schema{}}
	return a, json.Unmarshal(encoded, a.openAPI)
}

// Admit returns a copy of owner with its defaults, or an error that names each invalid field.
func (a *Admitter) Admit(owner map[string]any) (map[string]any, error) {
	admitted := a.Default(owner)
	return admitted, validate.AgainstSchema(a.openAPI, admitted, strfmt.Default)
}

// Default returns a copy of owner with its defaults.
func (a *Admitter) Default(owner map[string]any) map[string]any {
	owner = runtime.DeepCopyJSON(owner)
	addDefaults(a.schema, owner)
	return owner
}

func addDefaults(schema *Schema, value any) {
	if schema == nil {
		return
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			addDefaults(itemsOf(schema), item)
		}
	case map[string]any:
		for _, entry := range value {
			addDefaults(entriesOf(schema), entry)
		}
		for name, property := range schema.Properties {
			if value[name] == nil && property.Default != nil {
				var content any
				_ = utiljson.Unmarshal(property.Default.Raw, &content) // It was decoded from JSON.
				value[name] = content
			}
			addDefaults(&property, value[name])
		}
	}
}

// NeedsServer reports whether only an API server can tell which values of the field are valid: because
// a CEL rule may concern the field, or the field is a list whose items must differ.
func (a *Admitter) NeedsServer(f Field) bool {
	if hasRules(f.schema()) {
		return true
	}
	// A rule on a list or a map may read every entry. A rule on an object reads a property by its name.
	name := ""
	for _, last := range slices.Backward(f.steps) {
		name = cmp.Or(name, last.key)
	}
	holder := a.schema
	for _, next := range f.steps {
		isCollection := itemsOf(holder) != nil || entriesOf(holder) != nil
		if isCollection && len(holder.XValidations) > 0 || Mentions(holder, name) {
			return true
		}
		holder = next.schema
	}
	return false
}

// Mentions reports whether a CEL rule of the schema itself may read a property of the given name.
func Mentions(schema *Schema, property string) bool {
	for _, rule := range schema.XValidations {
		if strings.Contains(rule.Rule, "."+property) {
			return true
		}
	}
	return false
}

func hasRules(s *Schema) bool {
	if s == nil {
		return false
	}
	for _, property := range s.Properties {
		if hasRules(&property) {
			return true
		}
	}
	isKeyed := s.XListType != nil && *s.XListType != "atomic"
	return len(s.XValidations) > 0 || isKeyed || hasRules(itemsOf(s)) || hasRules(entriesOf(s))
}
