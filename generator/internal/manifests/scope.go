package manifests

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// clusterScopedBuiltins are Kubernetes' own resources that have no namespace. "*" stands for a whole group.
var clusterScopedBuiltins = map[string][]string{
	"":                             {"namespaces", "nodes", "persistentvolumes"},
	admissionGroup:                 {"*"},
	"apiextensions.k8s.io":         {"*"},
	"apiregistration.k8s.io":       {"*"},
	"authentication.k8s.io":        {"*"},
	"authorization.k8s.io":         {"selfsubjectaccessreviews", "selfsubjectrulesreviews", "subjectaccessreviews"},
	"certificates.k8s.io":          {"certificatesigningrequests", "clustertrustbundles", "signers"},
	"flowcontrol.apiserver.k8s.io": {"*"},
	"networking.k8s.io":            {"ingressclasses", "ipaddresses", "servicecidrs"},
	"node.k8s.io":                  {"*"},
	"rbac.authorization.k8s.io":    {"clusterrolebindings", "clusterroles"},
	"resource.k8s.io":              {"deviceclasses", "resourceslices"},
	"scheduling.k8s.io":            {"priorityclasses"},
	"storage.k8s.io": {
		"csidrivers", "csinodes", "storageclasses", "volumeattachments", "volumeattributesclasses",
	},
}

// ClusterScopedRole returns a ClusterRole with those rules of the operator's ClusterRole that no RoleBinding
// can grant. An operator that is limited to some namespaces needs it. It returns nil if there are no such rules.
func (o Operator) ClusterScopedRole(name string) ([]byte, error) {
	var rules []Rule
	for _, rule := range o.rulesByRole()[roleName{Name: o.Name}] {
		for _, t := range rule.targets() {
			if t.url != "" || o.isClusterScoped(t) {
				rules = append(rules, t.rule(rule.Verbs))
			}
		}
	}
	if len(rules) == 0 {
		return nil, nil
	}
	return encodeYAML(role{rbacVersion, "ClusterRole", roleName{Name: name}, merge(rules)})
}

func (o Operator) isClusterScoped(t target) bool {
	resource, _, _ := strings.Cut(t.resource, "/")
	builtins := clusterScopedBuiltins[t.group]
	return slices.Contains(builtins, "*") || slices.Contains(builtins, resource) ||
		slices.Contains(o.ClusterScoped, schema.GroupResource{Group: t.group, Resource: resource})
}

// MarkedNamespaces returns the namespaces in which markers ask for a Role that has the operator's name.
func (o Operator) MarkedNamespaces() []string {
	var namespaces []string
	for name := range o.rulesByRole() {
		if name.Name == o.Name && name.Namespace != "" {
			namespaces = append(namespaces, name.Namespace)
		}
	}
	slices.Sort(namespaces)
	return namespaces
}

// rule returns the rule that grants verbs on the target alone.
func (t target) rule(verbs []string) Rule {
	if t.url != "" {
		return Rule{URLs: []string{t.url}, Verbs: verbs}
	}
	return Rule{
		Groups:        []string{t.group},
		Resources:     []string{t.resource},
		ResourceNames: slices.DeleteFunc([]string{t.name}, isEmpty),
		Verbs:         verbs,
	}
}
