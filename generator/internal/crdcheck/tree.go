package crdcheck

import (
	"cmp"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
)

// A version is one version of a CRD, with its schema as a list of nodes.
type version struct {
	apiextensionsv1.CustomResourceDefinitionVersion
	// nodes begins with the root, and has each parent before its children.
	nodes  []*node
	byPath map[string]*node
}

// A node is one place in a schema, together with the Go type that is encoded there.
type node struct {
	*schema.Structural
	parent *node
	// path is as users write it: .spec.ports[*].name. It is empty for the root.
	path string
	// schemaPath is as the API server writes it: .properties[spec].properties[ports].items.
	schemaPath string
	// goType is neither a pointer nor an alias. It is invalid if no Go field stands for the node.
	goType types.Type
	// pos is the position of the nearest field, on the way from the root, that the user can edit.
	pos token.Pos
}

func (n *node) name() string { return cmp.Or(strings.TrimPrefix(n.path, "."), "the object") }

func (c *checker) newVersion(defined apiextensionsv1.CustomResourceDefinitionVersion) (version, error) {
	var props apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(
		defined.Schema.OpenAPIV3Schema, &props, nil)
	if err != nil {
		return version{}, err
	}
	structural, err := schema.NewStructural(&props)
	if err != nil {
		return version{}, err
	}
	kind := c.Types[defined.Name]
	root := &node{Structural: structural, goType: source.Indirect(kind.Type()), pos: kind.Pos()}
	v := version{CustomResourceDefinitionVersion: defined, nodes: []*node{root}, byPath: map[string]*node{}}
	for i := 0; i < len(v.nodes); i++ {
		n := v.nodes[i]
		v.byPath[n.path] = n
		v.nodes = append(v.nodes, c.childrenOf(n)...)
	}
	return v, nil
}

func (c *checker) childrenOf(n *node) []*node {
	var children []*node
	fields := source.JSONFields(n.goType)
	for _, name := range slices.Sorted(maps.Keys(n.Properties)) {
		child := n.child(new(n.Properties[name]), "."+name, ".properties["+name+"]")
		if field := fields[name]; field != nil {
			child.goType, child.pos = source.Indirect(field.Type()), c.editablePos(field, n.pos)
		}
		children = append(children, child)
	}
	if n.Items != nil {
		children = append(children, n.element(n.Items, ".items"))
	}
	if values := n.mapValues(); values != nil {
		children = append(children, n.element(values, ".additionalProperties"))
	}
	return children
}

func (n *node) child(s *schema.Structural, step, schemaStep string) *node {
	return &node{
		Structural: s, parent: n, path: n.path + step, schemaPath: n.schemaPath + schemaStep,
		goType: types.Typ[types.Invalid], pos: n.pos,
	}
}

// element returns the node of a list's items or of a map's values.
func (n *node) element(s *schema.Structural, schemaStep string) *node {
	child := n.child(s, "[*]", schemaStep)
	child.goType = source.Element(n.goType)
	return child
}

// mapValues returns the schema of a map's values, or nil.
func (n *node) mapValues() *schema.Structural {
	if n.AdditionalProperties == nil {
		return nil
	}
	return n.AdditionalProperties.Structural
}

// hasAncestor reports whether match is true of a node between n's parent and the root.
func (n *node) hasAncestor(match func(*node) bool) bool {
	return n.parent != nil && (match(n.parent) || n.parent.hasAncestor(match))
}

// editablePos returns the position of a field, or fallback if the field is in a dependency.
func (c *checker) editablePos(field *types.Var, fallback token.Pos) token.Pos {
	if pkg := c.Program.Package(field.Pkg().Path()); pkg != nil && source.IsEditable(pkg) {
		return field.Pos()
	}
	return fallback
}
