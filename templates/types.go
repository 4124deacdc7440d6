package templates

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"
)

// A Type is a kind as both Go and the cluster know it.
type Type struct {
	// APIPath is the import path of the package that declares Kind and its List type.
	// It is empty for a kind with no Go type, whose objects are unstructured.
	APIPath string
	// Group is empty for the core group.
	Group, Version string
	Kind           Kind
	// ClusterScoped is set for a kind that is known to have no namespace.
	ClusterScoped bool
}

// Untyped reports whether the kind has no Go type.
func (t Type) Untyped() bool { return t.APIPath == "" }

func (t Type) object() jen.Code {
	if t.Untyped() {
		return jen.Qual(unstructuredPath, "Unstructured")
	}
	return jen.Qual(t.APIPath, string(t.Kind))
}

// kind returns the expression for the type's binding.Kind.
func (t Type) kind() jen.Code {
	kind := jen.Qual(bindingPath, "KindOf").Types(t.object(), t.list()).Call(jen.Lit(t.Group), jen.Lit(t.Version))
	if t.Untyped() {
		kind = jen.Qual(bindingPath, "UntypedKind").Call(jen.Lit(t.Group), jen.Lit(t.Version), jen.Lit(string(t.Kind)))
	}
	if t.ClusterScoped {
		kind.Dot("WithoutNamespace").Call()
	}
	return kind
}

func (t Type) list() jen.Code    { return jen.Qual(t.APIPath, string(t.Kind)+"List") }
func (t Type) pointer() jen.Code { return jen.Op("*").Add(t.object()) }

var word = regexp.MustCompile(`[a-z][a-z0-9]*`)

// groupWords returns the words of the type's group, each fit to begin an identifier.
func (t Type) groupWords() []string { return word.FindAllString(t.Group, -1) }

// alias names the import of the type's package, as in corev1.
func (t Type) alias() string {
	stem := append(t.groupWords(), "core")[0]
	return importAlias(stem + strings.Join(word.FindAllString(t.Version, -1), ""))
}

// inputTypes returns the owned types, followed by those that are only read, patched or deleted.
func (c Controller) inputTypes() []Type {
	var types []Type
	for _, t := range slices.Concat(c.Owns, c.Reads, c.Patches, c.StatusPatches, c.Deletes) {
		if !slices.Contains(types, t) {
			types = append(types, t)
		}
	}
	return types
}

// A namedType is a type with the names of its field in Objects and its method in Reader.
type namedType struct {
	Type
	field, getter string
}

// nameTypes gives each type the shortest names that no other type has.
func nameTypes(types []Type) []namedType {
	named := make([]namedType, len(types))
	detail := make([]int, len(types))
	for clashing := true; clashing; {
		users := map[string]int{manifestsField: 1}
		for i, t := range types {
			name := t.qualifiedName(detail[i], i)
			named[i] = namedType{Type: t, field: plural(name), getter: "Get" + name}
			users[named[i].field]++
		}
		clashing = false
		for i := range named {
			if users[named[i].field] > 1 {
				detail[i]++
				clashing = true
			}
		}
	}
	return named
}

// qualifiedName returns Service, then with more detail ServingService and
// ServingKnativeDevService. The core group adds nothing. The last resort, for
// kinds of one group such as Setting and Settings, is the type's position.
func (t Type) qualifiedName(detail, position int) string {
	words := t.groupWords()
	switch detail {
	case 0, 1:
		words = words[:min(detail, len(words))]
	case 2:
	default:
		return fmt.Sprintf("%s_%d", t.Kind, position+1)
	}
	var name strings.Builder
	for _, w := range words {
		name.WriteString(strings.ToUpper(w[:1]) + w[1:])
	}
	return name.String() + string(t.Kind)
}

var (
	endsInConsonantY = regexp.MustCompile(`[^aeiouAEIOU]y$`)
	takesES          = regexp.MustCompile(`([sua]s|is|x|z|ch|sh)$`)
)

// plural leaves a name that is already plural, such as Endpoints, as it is.
func plural(name string) string {
	switch {
	case endsInConsonantY.MatchString(name):
		return strings.TrimSuffix(name, "y") + "ies"
	case takesES.MatchString(name):
		return name + "es"
	}
	return strings.TrimSuffix(name, "s") + "s"
}
