package crdcheck

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilergen/reconciler-gen/generator/internal/suggest"
)

// What the API server allows in a CRD.
var (
	columnTypes     = []string{"boolean", "date", "integer", "number", "string"}
	columnFormats   = []string{"byte", "date", "date-time", "double", "float", "int32", "int64", "password"}
	selectableTypes = []string{"boolean", "integer", "string"}
)

const maxSelectableFields = 8

func (c *checker) checkNames() {
	names := c.Definition.Spec.Names
	for _, name := range slices.Concat([]string{names.Plural, names.Singular}, names.ShortNames, names.Categories) {
		if len(validation.IsDNS1035Label(name)) > 0 {
			c.faultInKind("%q must be at most 63 lower-case letters, digits and dashes, with a letter first; "+
				"change it with +kubebuilder:resource", name)
		}
	}
	if len(validation.IsDNS1035Label(strings.ToLower(names.ListKind))) > 0 {
		c.faultInKind("%q must be at most 63 ASCII letters and digits; rename the kind", names.ListKind)
	}
	for _, v := range c.Definition.Spec.Versions {
		if len(validation.IsDNS1035Label(v.Name)) > 0 {
			c.faultAt(c.positionOf(v.Name), "the version %q must be a DNS label such as v1; set it with +versionName",
				v.Name)
		}
	}
}

func (c *checker) checkColumns(v version) {
	at := c.positionOf(v.Name)
	for _, column := range v.AdditionalPrinterColumns {
		if !slices.Contains(columnTypes, column.Type) {
			c.faultAt(at, "the printcolumn %q has the unknown type %q; %s",
				column.Name, column.Type, suggest.Hint(column.Type, columnTypes))
		}
		if column.Format != "" && !slices.Contains(columnFormats, column.Format) {
			c.faultAt(at, "the printcolumn %q has the unknown format %q; %s",
				column.Name, column.Format, suggest.Hint(column.Format, columnFormats))
		}
		if column.Name == "" || !strings.HasPrefix(column.JSONPath, ".") {
			c.faultAt(at, "the printcolumn %q needs a name, and a JSONPath that begins with a dot", column.Name)
		}
	}
}

func (c *checker) checkScale(v version) {
	if v.Subresources == nil || v.Subresources.Scale == nil {
		return
	}
	scale := v.Subresources.Scale
	requireBelow := func(argument, path string, prefixes ...string) {
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
			c.faultAt(c.positionOf(v.Name), "the %s of +kubebuilder:subresource:scale must begin with %s",
				argument, strings.Join(prefixes, " or "))
		}
	}
	requireBelow("specpath", scale.SpecReplicasPath, ".spec.")
	requireBelow("statuspath", scale.StatusReplicasPath, ".status.")
	if selector := scale.LabelSelectorPath; selector != nil && *selector != "" {
		requireBelow("selectorpath", *selector, ".spec.", ".status.")
	}
}

func (c *checker) checkSelectableFields(v version) {
	at := c.positionOf(v.Name)
	if len(v.SelectableFields) > maxSelectableFields {
		c.faultAt(at, "it has more than %d selectable fields; remove some", maxSelectableFields)
	}
	for i, selectable := range v.SelectableFields {
		n := v.find(selectable.JSONPath)
		switch {
		case n == nil || !slices.Contains(selectableTypes, n.Type):
			c.faultAt(at, "the selectablefield %q is no string, integer or boolean outside lists and metadata; "+
				"give the path of such a field, as in .spec.colour", selectable.JSONPath)
		case slices.Contains(v.SelectableFields[:i], selectable):
			c.faultAt(at, "it has the selectablefield %q twice; remove one", selectable.JSONPath)
		}
	}
}

// find returns the node at a path such as .spec.labels.app, whose steps are fields and keys of maps, or nil.
func (v version) find(path string) *node {
	steps, ok := strings.CutPrefix(path, ".")
	if !ok {
		return nil
	}
	n := v.nodes[0]
	for step := range strings.SplitSeq(steps, ".") {
		next := n.path + "." + step
		if n.mapValues() != nil {
			next = n.path + "[*]"
		}
		n = v.byPath[next]
		if n == nil {
			return nil
		}
	}
	return n
}
