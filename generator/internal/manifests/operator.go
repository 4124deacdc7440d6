package manifests

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// An Operator is all that decides an installation's roles and webhooks, both in the manifests and in the chart.
type Operator struct {
	Name        string
	Controllers []Controller
	Reviewed    []Reviewed
	// Converted are the resources whose versions the operator converts.
	Converted []schema.GroupResource
	// ClusterScoped are the custom resources that the controllers use and that have no namespace.
	ClusterScoped []schema.GroupResource
	Source        Source
}

// Reviewed is the kind of a controller that has admission.
type Reviewed struct {
	schema.GroupVersionKind
	Plural string
	// Builtin is true for a kind of Kubernetes itself.
	Builtin bool
}

// ServesWebhooks reports whether the API server calls the operator, for admission or for conversion.
func (o Operator) ServesWebhooks() bool {
	return len(o.Reviewed) > 0 || len(o.Converted) > 0 || len(o.Source.webhooks) > 0
}

// WebhookService returns the name of the Service through which the API server calls an operator.
func WebhookService(operator string) string { return operator + "-webhook" }

// CanNameServices reports whether an operator's name leaves the names of its Services valid.
func CanNameServices(operator string) bool {
	return len(validation.IsDNS1035Label(WebhookService(operator))) == 0
}

// trustRules let the operator write the authority of its certificate into the objects that name its Service.
func (o Operator) trustRules() []Rule {
	if !o.ServesWebhooks() {
		return nil
	}
	verbs := []string{"get", "list", "watch", "patch"}
	rules := []Rule{{
		Groups:        []string{admissionGroup},
		Resources:     []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"},
		ResourceNames: []string{o.Name},
		Verbs:         verbs,
	}}
	for _, resource := range o.Converted {
		rules = append(rules, Rule{
			Groups:        []string{"apiextensions.k8s.io"},
			Resources:     []string{"customresourcedefinitions"},
			ResourceNames: []string{resource.String()},
			Verbs:         verbs,
		})
	}
	return rules
}

// ownNamespaceRules are for the operator's Lease, and for the Secret that holds its certificate.
func (o Operator) ownNamespaceRules() []Rule {
	if !o.ServesWebhooks() {
		return leaseRules(o.Name)
	}
	groups, resources := []string{""}, []string{"secrets"}
	return slices.Concat(leaseRules(o.Name), []Rule{
		{Groups: groups, Resources: resources, Verbs: []string{"create"}},
		{
			Groups:        groups,
			Resources:     resources,
			ResourceNames: []string{WebhookService(o.Name) + "-tls"},
			Verbs:         []string{"get", "list", "update", "watch"},
		},
	})
}
