package manifests

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// RoleFile is the name of the file that holds an operator's roles.
const RoleFile = "role.yaml"

const rbacVersion = "rbac.authorization.k8s.io/v1"

// Rule is a rule of a role. Its fields are also the arguments of a +kubebuilder:rbac marker.
type Rule struct {
	Groups        []string `marker:",optional"         yaml:"apiGroups,omitempty,flow"`
	Resources     []string `marker:",optional"         yaml:"resources,omitempty,flow"`
	ResourceNames []string `marker:",optional"         yaml:"resourceNames,omitempty,flow"`
	URLs          []string `marker:"urls,optional"     yaml:"nonResourceURLs,omitempty,flow"`
	Verbs         []string `yaml:"verbs,flow"`
	// Namespace puts the rule into a Role there, instead of the ClusterRole.
	Namespace string `marker:",optional" yaml:"-"`
	// RoleName puts it into a role of that name, instead of the operator's.
	RoleName string `marker:"roleName,optional" yaml:"-"`
}

type role struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   roleName
	Rules      []Rule
}

type roleName struct {
	Name      string
	Namespace string `yaml:",omitempty"`
}

// LeaseRole returns the name of the Role for an operator's leader election.
func LeaseRole(operator string) string { return operator + "-leader-election" }

// Roles returns the content of [RoleFile]: a ClusterRole with what the controllers need and
// the markers ask for, and any other roles that markers name. With controllers or webhooks there is also
// a Role for the operator's Lease and certificate, in ownNamespace. If that is empty, the installer chooses.
func (o Operator) Roles(ownNamespace string) ([]byte, error) {
	rules := o.rulesByRole()
	var roles []role
	for _, name := range slices.SortedFunc(maps.Keys(rules), func(a, b roleName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}) {
		kind := "Role"
		if name.Namespace == "" {
			kind = "ClusterRole"
		}
		roles = append(roles, role{rbacVersion, kind, name, merge(rules[name])})
	}
	if len(o.Controllers) > 0 || o.ServesWebhooks() {
		name := roleName{LeaseRole(o.Name), ownNamespace}
		roles = append(roles, role{rbacVersion, "Role", name, o.ownNamespaceRules()})
	}
	return encodeAll(roles)
}

func (o Operator) rulesByRole() map[roleName][]Rule {
	rules := map[roleName][]Rule{{Name: o.Name}: nil}
	for _, rule := range slices.Concat(neededBy(o.Controllers), o.trustRules(), o.Source.rules) {
		name := roleName{cmp.Or(rule.RoleName, o.Name), rule.Namespace}
		rules[name] = append(rules[name], rule)
	}
	return rules
}

func neededBy(controllers []Controller) []Rule {
	var rules []Rule
	for _, c := range controllers {
		for _, right := range rights {
			for _, r := range right.resources(c) {
				rules = append(rules, Rule{
					Groups: []string{r.Group}, Resources: []string{r.Resource}, Verbs: right.verbs,
				})
			}
		}
	}
	return rules
}

// A target is one thing that verbs are granted on: a URL, or a resource, perhaps by name.
type target struct{ url, group, resource, name string }

// merge returns sorted rules that grant exactly what the given ones do. Each resource
// is in one rule, apart from its named objects, with the others of its group that have its verbs.
func merge(rules []Rule) []Rule {
	verbs := map[target][]string{}
	for _, rule := range rules {
		for _, t := range rule.targets() {
			verbs[t] = append(verbs[t], rule.Verbs...)
		}
	}

	var merged []Rule
	index := map[string]int{}
	for _, t := range slices.SortedFunc(maps.Keys(verbs), func(a, b target) int {
		return slices.Compare([]string{a.url, a.group, a.resource, a.name},
			[]string{b.url, b.group, b.resource, b.name})
	}) {
		rule := Rule{Verbs: slices.Compact(slices.Sorted(slices.Values(verbs[t])))}
		if t.url != "" {
			rule.URLs = []string{t.url}
			merged = append(merged, rule)
			continue
		}
		rule.Groups, rule.ResourceNames = []string{t.group}, slices.DeleteFunc([]string{t.name}, isEmpty)
		key := fmt.Sprintf("%q", rule)
		if _, ok := index[key]; !ok {
			index[key], merged = len(merged), append(merged, rule)
		}
		merged[index[key]].Resources = append(merged[index[key]].Resources, t.resource)
	}
	return merged
}

func isEmpty(s string) bool { return s == "" }

func (r Rule) targets() []target {
	var targets []target
	for _, url := range r.URLs {
		targets = append(targets, target{url: url})
	}
	names := r.ResourceNames
	if len(names) == 0 {
		names = []string{""}
	}
	for _, group := range r.Groups {
		if group == "core" {
			group = ""
		}
		for _, resource := range r.Resources {
			for _, name := range names {
				targets = append(targets, target{group: group, resource: resource, name: name})
			}
		}
	}
	return targets
}
