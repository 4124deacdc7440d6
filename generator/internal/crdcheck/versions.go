package crdcheck

import (
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/utils/ptr"
)

const conversionRemedy = "make the versions alike, stop serving one with +kubebuilder:unservedversion, " +
	`or convert them, as "new KIND --version VERSION" sets up and docs/webhooks.md describes`

// checkVersions compares each served version with the stored version. With no conversion webhook, the API server
// only relabels an object, and drops each field that the version of the request or of the storage lacks.
func (c *checker) checkVersions(versions []version) {
	stored := slices.DeleteFunc(slices.Clone(versions), func(v version) bool { return !v.Storage })
	if len(stored) > 1 {
		c.faultAt(c.positionOf(stored[1].Name),
			"both %s and %s are marked +kubebuilder:storageversion; remove one marker",
			stored[0].Name, stored[1].Name)
	}
	if len(stored) != 1 || c.Definition.Spec.Conversion != nil {
		return
	}
	for _, v := range versions {
		if v.Served && !v.Storage {
			c.checkFieldsExist(v, stored[0])
			c.checkFieldsExist(stored[0], v)
			c.checkShapesAgree(v, stored[0])
		}
	}
}

// checkFieldsExist reports the outermost fields of v that other would drop.
func (c *checker) checkFieldsExist(v, other version) {
	for _, n := range v.nodes[1:] {
		parent := other.byPath[n.parent.path]
		if other.byPath[n.path] != nil || parent == nil || parent.XPreserveUnknownFields {
			continue
		}
		if shapeOf(parent) == shapeOf(n.parent) { // Otherwise the parent is what differs.
			c.faultIn(n, "is in %s and not in %s, so its value would be lost; %s", v.Name, other.Name, conversionRemedy)
		}
	}
}

func (c *checker) checkShapesAgree(v, other version) {
	for _, n := range v.nodes {
		if counterpart := other.byPath[n.path]; counterpart != nil && shapeOf(n) != shapeOf(counterpart) {
			c.faultIn(n, "is %s in %s and %s in %s, and nothing converts it; %s",
				shapeOf(n), v.Name, shapeOf(counterpart), other.Name, conversionRemedy)
		}
	}
}

// shapeOf describes how a value is stored and decoded. Versions may differ in all else, such as bounds and defaults.
func shapeOf(n *node) string {
	var words []string
	if n.Nullable {
		words = append(words, "nullable")
	}
	if n.XPreserveUnknownFields {
		words = append(words, "free-form")
	}
	switch format := ptr.Deref(n.ValueValidation, schema.ValueValidation{}).Format; {
	case n.XIntOrString:
		words = append(words, "int-or-string")
	case n.AdditionalProperties != nil:
		words = append(words, "map")
	case slices.Contains([]string{"int32", "int64", "byte", "date-time"}, format): // These come from the Go type.
		words = append(words, n.Type, "("+format+")")
	case n.Type != "":
		words = append(words, n.Type)
	}
	return strings.Join(words, " ")
}
