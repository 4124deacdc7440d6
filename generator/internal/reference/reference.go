// Package reference writes the Markdown page that describes an API, from its CRDs.
package reference

import (
	"cmp"
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/utils/ptr"

	"github.com/reconcilergen/reconciler-gen/generator/internal/crdcheck"
	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
)

type schema = apiextensionsv1.JSONSchemaProps

// Page returns a section for each served version of each kind, with the preferred version first.
func Page(kinds []crdcheck.Kind) []byte {
	var contents, sections strings.Builder
	for _, kind := range kinds {
		spec := kind.Definition.Spec
		versions := slices.SortedFunc(slices.Values(spec.Versions),
			func(a, b apiextensionsv1.CustomResourceDefinitionVersion) int {
				return version.CompareKubeAwareVersionStrings(b.Name, a.Name)
			})
		for _, v := range versions {
			if !v.Served {
				continue
			}
			title := fmt.Sprintf("%s %s/%s", spec.Names.Kind, spec.Group, v.Name)
			fmt.Fprintf(&contents, "- [%s](#%s)\n", title, anchor(title))
			fmt.Fprintf(&sections, "\n## %s\n\n", title)
			writeVersion(&sections, spec, v, kind.Types[v.Name].Type())
		}
	}
	return []byte("\n# API reference\n\n" + contents.String() + sections.String())
}

func writeVersion(
	page *strings.Builder, spec apiextensionsv1.CustomResourceDefinitionSpec,
	v apiextensionsv1.CustomResourceDefinitionVersion, goType types.Type,
) {
	root := *v.Schema.OpenAPIV3Schema
	if root.Description != "" {
		fmt.Fprintf(page, "%s\n\n", paragraph(root.Description))
	}
	fmt.Fprintf(page, "- Resource: %s\n- Scope: %s\n", code(spec.Names.Plural), spec.Scope)
	if v.Storage && len(spec.Versions) > 1 {
		page.WriteString("- Objects are stored in this version.\n")
	}
	if v.Deprecated {
		fmt.Fprintln(page, strings.TrimSpace("- Deprecated. "+text(ptr.Deref(v.DeprecationWarning, ""))))
	}
	for _, limit := range limitsOf(root) {
		fmt.Fprintf(page, "- The object: %s\n", limit)
	}

	page.WriteString("\n| Field | Type | Description | Default | Limits |\n|---|---|---|---|---|\n")
	root.Properties = maps.Clone(root.Properties)
	for _, common := range []string{"apiVersion", "kind", "metadata"} {
		delete(root.Properties, common)
	}
	for _, child := range (field{schema: root, goType: goType}).children() {
		child.write(page)
	}
}

// A field is a place in a schema, and the Go type that is encoded there.
type field struct {
	schema
	// path is as users write it: spec.ports[*].name.
	path     string
	goType   types.Type
	required bool
}

// write writes the field's row, and the rows of the fields inside it.
func (f field) write(page *strings.Builder) {
	var limits []string
	if f.required {
		limits = append(limits, "required")
	}
	limits = append(limits, limitsOf(f.schema)...)
	innermost := f
	for element, ok := f.element(); ok; element, ok = element.element() {
		innermost = element
		for _, limit := range limitsOf(element.schema) {
			limits = append(limits, "each: "+limit)
		}
	}
	var defaultValue string
	if f.Default != nil {
		defaultValue = value(*f.Default)
	}
	description := cmp.Or(f.Description, innermost.Description)
	page.WriteString(row(code(f.path), f.typeName(), text(description), defaultValue, strings.Join(limits, "<br>")))
	for _, child := range innermost.children() {
		child.write(page)
	}
}

// children returns nothing for one of Kubernetes' own types. A pod template alone has over a thousand fields.
func (f field) children() []field {
	if kubernetesType(f.goType) != nil {
		return nil
	}
	goFields := source.JSONFields(f.goType)
	var children []field
	for _, name := range slices.Sorted(maps.Keys(f.Properties)) {
		child := field{
			schema:   f.Properties[name],
			path:     strings.TrimPrefix(f.path+"."+name, "."),
			goType:   types.Typ[types.Invalid],
			required: slices.Contains(f.Required, name),
		}
		if goField := goFields[name]; goField != nil {
			child.goType = source.Indirect(goField.Type())
		}
		children = append(children, child)
	}
	return children
}

// element returns the items of a list, or the values of a map.
func (f field) element() (field, bool) {
	element := field{path: f.path + "[*]", goType: source.Element(f.goType)}
	switch {
	case f.Items != nil && f.Items.Schema != nil:
		element.schema = *f.Items.Schema
	case f.AdditionalProperties != nil && f.AdditionalProperties.Schema != nil:
		element.schema = *f.AdditionalProperties.Schema
	default:
		return field{}, false
	}
	return element, true
}

func (f field) typeName() string {
	element, isContainer := f.element()
	switch named := kubernetesType(f.goType); {
	case named != nil:
		return fmt.Sprintf("[%s](https://pkg.go.dev/%s#%[1]s)", named.Name(), named.Pkg().Path())
	case isContainer && f.Type == "array":
		return "list of " + element.typeName()
	case isContainer:
		return "map of " + element.typeName()
	case f.XIntOrString:
		return "integer or string"
	case f.Type == "":
		return "any"
	case ptr.Deref(f.XPreserveUnknownFields, false):
		return f.Type + " with any fields"
	}
	return f.Type
}

// kubernetesType returns the name of t if t is a struct of Kubernetes' own API.
func kubernetesType(t types.Type) *types.TypeName {
	named, ok := t.(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return nil
	}
	if _, isStruct := named.Underlying().(*types.Struct); !isStruct {
		return nil
	}
	for _, module := range []string{"k8s.io/api/", "k8s.io/apimachinery/", "k8s.io/apiextensions-apiserver/"} {
		if strings.HasPrefix(named.Obj().Pkg().Path(), module) {
			return named.Obj()
		}
	}
	return nil
}
