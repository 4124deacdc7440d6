package manifests

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Controller is a declared controller, in the terms of RBAC.
type Controller struct {
	For         schema.GroupResource
	HasStatus   bool
	Owns, Reads []schema.GroupResource
	// StatusPatches are the resources whose status may be patched.
	Patches, StatusPatches, Deletes []schema.GroupResource
	// AwaitsKinds says that one of those resources is defined by another project, and so may not be served yet.
	AwaitsKinds bool
}

// A right is something that the runtime does on behalf of a controller.
type right struct {
	// subject and reason are the words of docs/rbac.md, which a test holds to this table.
	subject, reason string
	verbs           []string
	resources       func(Controller) []schema.GroupResource
}

// rights are all that a declared controller needs, in any namespace.
var rights = []right{
	{
		subject:   "The kind in `for`",
		reason:    "To watch it, and to store finalizers and the record of its dependents",
		verbs:     []string{"get", "list", "watch", "patch"},
		resources: func(c Controller) []schema.GroupResource { return onlyIf(true, c.For) },
	},
	{
		subject: "Its `status`, if it is a custom kind that has one",
		reason:  "To store status",
		verbs:   []string{"patch"},
		resources: func(c Controller) []schema.GroupResource {
			return onlyIf(c.HasStatus, subresource(c.For, "status"))
		},
	},
	{
		subject: "Its `finalizers`, if it owns anything",
		reason:  "To set owner references, where the server checks who may block a deletion",
		verbs:   []string{"update"},
		resources: func(c Controller) []schema.GroupResource {
			return onlyIf(len(c.Owns) > 0, subresource(c.For, "finalizers"))
		},
	},
	{
		subject:   "Each kind in `owns`",
		reason:    "To apply and prune",
		verbs:     []string{"get", "list", "watch", "create", "patch", "delete"},
		resources: func(c Controller) []schema.GroupResource { return c.Owns },
	},
	{
		subject: "Each kind in `reads`, `patches` or `deletes`",
		reason:  "To read an object, and to see it change",
		verbs:   []string{"get", "list", "watch"},
		resources: func(c Controller) []schema.GroupResource {
			return slices.Concat(c.Reads, c.Patches, c.StatusPatches, c.Deletes)
		},
	},
	{
		subject:   "Each entry of `patches`",
		reason:    "For `operator.Patch`",
		verbs:     []string{"patch"},
		resources: patchedResources,
	},
	{
		subject:   "Each kind in `deletes`",
		reason:    "For `operator.Delete`",
		verbs:     []string{"delete"},
		resources: func(c Controller) []schema.GroupResource { return c.Deletes },
	},
	{
		subject:   "`pods`, if `owns` has StatefulSet",
		reason:    "To check a new selector, and to clean up after a recreation that was cut short",
		verbs:     []string{"list", "delete"},
		resources: withStatefulSets(schema.GroupResource{Resource: "pods"}),
	},
	{
		subject:   "`persistentvolumeclaims`, likewise",
		reason:    "To grow the claims of a StatefulSet",
		verbs:     []string{"get", "list", "watch", "patch"},
		resources: withStatefulSets(schema.GroupResource{Resource: "persistentvolumeclaims"}),
	},
	{
		subject:   "`resourcequotas`, likewise",
		reason:    "To see that all of those claims can grow, before any does",
		verbs:     []string{"list"},
		resources: withStatefulSets(schema.GroupResource{Resource: "resourcequotas"}),
	},
	{
		subject: "`customresourcedefinitions`, if it uses a kind that is neither Kubernetes' nor your module's",
		reason:  "To see the kind arrive, if it is installed later",
		verbs:   []string{"list", "watch"},
		resources: func(c Controller) []schema.GroupResource {
			definitions := schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
			return onlyIf(c.AwaitsKinds, definitions)
		},
	},
	{
		subject: "`events` in `events.k8s.io`",
		reason:  "To record Events",
		verbs:   []string{"create", "patch"},
		resources: func(Controller) []schema.GroupResource {
			return onlyIf(true, schema.GroupResource{Group: "events.k8s.io", Resource: "events"})
		},
	},
}

// leaseRules are what leader election needs, in the operator's own namespace.
// RBAC cannot limit create to a name.
func leaseRules(operator string) []Rule {
	groups, resources := []string{"coordination.k8s.io"}, []string{"leases"}
	return []Rule{
		{Groups: groups, Resources: resources, Verbs: []string{"create"}},
		{Groups: groups, Resources: resources, Verbs: []string{"get", "update"}, ResourceNames: []string{operator}},
	}
}

func patchedResources(c Controller) []schema.GroupResource {
	resources := slices.Clone(c.Patches)
	for _, resource := range c.StatusPatches {
		resources = append(resources, subresource(resource, "status"))
	}
	return resources
}

func withStatefulSets(resource schema.GroupResource) func(Controller) []schema.GroupResource {
	return func(c Controller) []schema.GroupResource {
		return onlyIf(slices.Contains(c.Owns, schema.GroupResource{Group: "apps", Resource: "statefulsets"}), resource)
	}
}

func onlyIf(needed bool, resource schema.GroupResource) []schema.GroupResource {
	if !needed {
		return nil
	}
	return []schema.GroupResource{resource}
}

func subresource(of schema.GroupResource, name string) schema.GroupResource {
	return schema.GroupResource{Group: of.Group, Resource: of.Resource + "/" + name}
}
