package main

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
)

// addRules adds the rights that it takes to write the roles and bindings among the sample owner's objects.
// A rule keeps its resourceNames unless another owner's objects show that they depend on the owner.
func (n *needs) addRules(sample, other []*unstructured.Unstructured) error {
	rules, err := rulesFor(sample)
	if err != nil {
		return err
	}
	otherRules, err := rulesFor(other)
	if err != nil {
		return err
	}
	otherNames := sets.New[string]()
	for _, rule := range otherRules {
		otherNames.Insert(rule.ResourceNames...)
	}
	for _, rule := range rules {
		if !otherNames.HasAll(rule.ResourceNames...) {
			n.warn("the operator may %s all %s, since the chart's names for them (%s) depend on the owner's",
				strings.Join(rule.Verbs, ", "), strings.Join(rule.Resources, ", "),
				strings.Join(rule.ResourceNames, ", "))
			rule.ResourceNames = nil
		}
		n.Rules = append(n.Rules, rule)
	}
	for _, obj := range sample {
		if isRBAC(obj, "ClusterRole") && obj.Object["aggregationRule"] != nil {
			n.warn("the operator may bind and escalate all clusterroles, " +
				"since the chart has one that aggregates others")
			n.Rules = append(n.Rules, rbacRule("clusterroles", nil, "bind", "escalate"))
		}
	}
	return nil
}

// rulesFor returns the rules of the roles among objects, and the right to bind each role that is not among them.
func rulesFor(objects []*unstructured.Unstructured) ([]rbacv1.PolicyRule, error) {
	var rules []rbacv1.PolicyRule
	for _, obj := range objects {
		switch {
		case isRBAC(obj, "Role", "ClusterRole"):
			var role rbacv1.ClusterRole
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &role); err != nil {
				return nil, fmt.Errorf("the %s %s: %w", obj.GetKind(), obj.GetName(), err)
			}
			rules = append(rules, role.Rules...)
		case isRBAC(obj, "RoleBinding", "ClusterRoleBinding") && !bindsOneOf(obj, objects):
			resource := strings.ToLower(textAt(obj, "roleRef", "kind")) + "s"
			rules = append(rules, rbacRule(resource, []string{textAt(obj, "roleRef", "name")}, "bind"))
		}
	}
	return rules, nil
}

func bindsOneOf(binding *unstructured.Unstructured, objects []*unstructured.Unstructured) bool {
	kind, name := textAt(binding, "roleRef", "kind"), textAt(binding, "roleRef", "name")
	return slices.ContainsFunc(objects, func(role *unstructured.Unstructured) bool {
		inReach := kind == "ClusterRole" || role.GetNamespace() == binding.GetNamespace()
		return isRBAC(role, kind) && role.GetName() == name && inReach
	})
}

func isRBAC(obj *unstructured.Unstructured, kinds ...string) bool {
	return obj.GroupVersionKind().Group == rbacv1.GroupName && slices.Contains(kinds, obj.GetKind())
}

func rbacRule(resource string, names []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{
		APIGroups: []string{rbacv1.GroupName}, Resources: []string{resource}, ResourceNames: names, Verbs: verbs,
	}
}
