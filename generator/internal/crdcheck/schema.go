package crdcheck

import (
	"go/types"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
	"github.com/reconcilergen/reconciler-gen/generator/internal/suggest"
)

const (
	preserveMarker   = "+kubebuilder:pruning:PreserveUnknownFields"
	schemalessMarker = "+kubebuilder:validation:Schemaless"
)

var openAPITypes = []string{"array", "boolean", "integer", "number", "object", "string"}

func (c *checker) checkSchema(v version) {
	complaints := structuralErrors(v)
	for _, n := range v.nodes {
		if n.isCutShort() { // The server's complaints about the node would not name this cause.
			c.faultIn(n, "is recursive, which a schema cannot be; mark the field %s and %s",
				schemalessMarker, preserveMarker)
			continue
		}
		for _, complaint := range complaints[n] {
			c.explain(n, complaint)
		}
		if n.Type != "" && !slices.Contains(openAPITypes, n.Type) {
			c.faultIn(n, "has the unknown type %q; %s", n.Type, suggest.Hint(n.Type, openAPITypes))
			continue
		}
		c.checkNothingIsPruned(n)
		c.checkList(n)
		c.checkDefault(n)
	}
}

// structuralErrors returns the API server's complaints about a schema's structure, by the node that each is about.
func structuralErrors(v version) map[*node][]*field.Error {
	const root = "root"
	errs := map[*node][]*field.Error{}
	for _, err := range schema.ValidateStructural(field.NewPath(root), v.nodes[0].Structural) {
		path := strings.TrimPrefix(err.Field, root)
		deepest := v.nodes[0]
		for _, n := range v.nodes {
			if strings.HasPrefix(path, n.schemaPath) {
				deepest = n
			}
		}
		err.Field = strings.TrimPrefix(path, deepest.schemaPath+".")
		errs[deepest] = append(errs[deepest], err)
	}
	return errs
}

func (c *checker) explain(n *node, complaint *field.Error) {
	if complaint.Field == "type" && n.Type == "" {
		c.faultIn(n, "has no type; mark the field %s, or give it a +kubebuilder:validation:Type", preserveMarker)
		return
	}
	c.faultIn(n, "has a schema that the API server refuses (%v); change the field's markers", complaint)
}

// isCutShort reports whether controller-tools left the schema empty because the type holds itself.
func (n *node) isCutShort() bool {
	_, isNamed := n.goType.(*types.Named)
	isEmpty := len(n.Properties) == 0 && n.Items == nil && n.AdditionalProperties == nil
	return isNamed && isEmpty && !n.XPreserveUnknownFields &&
		n.hasAncestor(func(ancestor *node) bool { return ancestor.goType == n.goType })
}

// checkNothingIsPruned finds what the Go type encodes and the schema lacks, which the API server drops.
func (c *checker) checkNothingIsPruned(n *node) {
	if len(n.Properties) > 0 && n.mapValues() != nil {
		c.faultIn(n,
			"has both fields and an inlined map, which a schema cannot have; give the map a name in its JSON tag")
	}
	if n.Type != "object" || n.XPreserveUnknownFields || n.AdditionalProperties != nil || isObjectMeta(n.goType) {
		return
	}
	fields := source.JSONFields(n.goType)
	_, isMap := n.goType.Underlying().(*types.Map)
	switch {
	case len(n.Properties) == 0 && (isMap || len(fields) > 0 || encodesItself(n.goType)):
		c.faultIn(n, "is an object with no fields in its schema, so it would be stored as {}; mark the field %s",
			preserveMarker)
	case !encodesItself(n.goType):
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if _, ok := n.Properties[key]; !ok {
				missing := n.child(nil, "."+key, "")
				missing.pos = c.editablePos(fields[key], n.pos)
				c.faultIn(missing,
					"would not be stored, since Go inlines only an embedded field whose JSON tag has no name; "+
						"make it such a field, or give its tag a name and no \"inline\"")
			}
		}
	}
}

// isObjectMeta is true of the one type whose schema leaves out fields on purpose: the API server sets them.
func isObjectMeta(t types.Type) bool {
	return t.String() == "k8s.io/apimachinery/pkg/apis/meta/v1.ObjectMeta"
}

func encodesItself(t types.Type) bool {
	method, _, _ := types.LookupFieldOrMethod(t, true, nil, "MarshalJSON")
	return method != nil
}
