package crdcheck

import (
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilergen/reconciler-gen/generator/internal/suggest"
)

// checkList applies the API server's rules for +listType, +listMapKey and unique items.
func (c *checker) checkList(n *node) {
	if n.ValueValidation != nil && n.ValueValidation.UniqueItems {
		c.faultIn(n, "has UniqueItems, which the API server refuses; use +listType=set")
	}
	listType := ptr.Deref(n.XListType, "atomic")
	if len(n.XListMapKeys) > 0 && listType != "map" {
		c.faultIn(n, "has a +listMapKey, which needs +listType=map")
	}
	if n.Items == nil || listType == "atomic" {
		return
	}
	if n.Items.Nullable {
		c.faultIn(n, "has +listType=%s, so its items cannot be null; remove +nullable from their type", listType)
	}
	switch {
	case listType == "map":
		c.checkMapKeys(n)
	case !isAtomic(n.Items):
		c.faultIn(n, "has +listType=set, which needs atomic items; use +listType=map, or mark their type as atomic")
	}
}

func isAtomic(s *schema.Structural) bool {
	if s.Type == "object" {
		return ptr.Deref(s.XMapType, "granular") == "atomic"
	}
	return ptr.Deref(s.XListType, "atomic") == "atomic"
}

func (c *checker) checkMapKeys(list *node) {
	if list.Items.Type != "object" {
		c.faultIn(list, "has +listType=map, which needs items that are structs; use +listType=set")
		return
	}
	if len(list.XListMapKeys) == 0 {
		c.faultIn(list, "has +listType=map; name the field that identifies an item with +listMapKey")
	}
	required := ptr.Deref(list.Items.ValueValidation, schema.ValueValidation{}).Required
	for i, name := range list.XListMapKeys {
		key, exists := list.Items.Properties[name]
		switch {
		case !exists:
			hint := suggest.Hint(name, slices.Sorted(maps.Keys(list.Items.Properties)))
			c.faultIn(list, "has the +listMapKey %q, which is no field of its items; %s", name, hint)
		case slices.Contains(list.XListMapKeys[:i], name):
			c.faultIn(list, "has the +listMapKey %q twice; remove one", name)
		case key.Type == "array" || key.Type == "object" || key.Nullable:
			c.faultIn(list, "has the +listMapKey %q; choose a string, number or boolean that is not +nullable", name)
		case !slices.Contains(required, name) && key.Default.Object == nil:
			c.faultIn(list, "has the +listMapKey %q, which is optional; "+
				"mark that field +required or give it a default, in a copy of the type if it is not yours", name)
		}
	}
}
