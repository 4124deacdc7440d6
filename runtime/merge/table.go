package merge

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// Rules is one kind's row of the table. The exported fields name the places
// where a plain server-side apply does harm.
type Rules struct {
	// Scaled says that others may scale spec.replicas, and that it falls to 1
	// when its last manager stops sending it.
	Scaled bool
	// SharedList names a top-level list of {name} entries that several writers
	// add to, although the server treats it as one value.
	SharedList string

	fields []field
}

// For returns the rules of kind, which are empty for a kind that needs none.
func For(kind schema.GroupKind) Rules { return table[kind] }

// A field is a place in an object that is not the author's alone.
type field struct {
	path   jsonpath.Path // a pattern, whose list items are paired by name
	holder holder
	// when limits the rule to desired objects that may have the field.
	when func(desired map[string]any) bool
}

type holder int

const (
	defaulted  holder = iota // the author's if set, otherwise the cluster's
	injected                 // as defaulted, and a placeholder counts as unset
	allocated                // the cluster's once it has a value
	controlled               // a controller's alone: never sent
	shared                   // a list that every writer adds to
)

var table = map[schema.GroupKind]Rules{
	{Kind: "Service"}: {fields: []field{
		{path: at("spec.clusterIP"), holder: allocated, when: needsAddress},
		{path: at("spec.clusterIPs"), holder: allocated, when: needsAddress},
		{path: at("spec.ipFamilies"), holder: allocated, when: hasClusterIP},
		{path: at("spec.ipFamilyPolicy"), holder: defaulted, when: hasClusterIP},
		{path: at("spec.ports[*].nodePort"), holder: defaulted, when: hasNodePorts},
		{path: at("spec.healthCheckNodePort"), holder: defaulted, when: hasHealthCheckPort},
	}},
	{Kind: "ServiceAccount"}: {SharedList: "imagePullSecrets", fields: []field{
		{path: at("secrets"), holder: shared},
	}},
	{Kind: "PersistentVolumeClaim"}: {fields: []field{
		{path: at("spec.volumeName"), holder: defaulted},
		{path: at("spec.storageClassName"), holder: defaulted},
	}},
	{Kind: "ReplicationController"}:      {Scaled: true},
	{Group: "apps", Kind: "ReplicaSet"}:  {Scaled: true},
	{Group: "apps", Kind: "StatefulSet"}: {Scaled: true},
	{Group: "apps", Kind: "Deployment"}: {Scaled: true, fields: []field{
		{path: at("metadata.annotations[deployment.kubernetes.io/revision]"), holder: controlled},
	}},
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}: {fields: []field{
		{path: at("rules"), holder: controlled, when: isAggregated},
	}},
	{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}:   webhooks,
	{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}: webhooks,
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: {fields: []field{
		{path: at("spec.conversion.webhook.clientConfig.caBundle"), holder: injected, when: convertsByWebhook},
	}},
	{Group: "apiregistration.k8s.io", Kind: "APIService"}: {fields: []field{
		{path: at("spec.caBundle"), holder: injected, when: verifiesService},
	}},
}

var replicas = at("spec.replicas")

var webhooks = Rules{fields: []field{{path: at("webhooks[*].clientConfig.caBundle"), holder: injected}}}

// all returns every field of the kind, those that the exported hazards imply included.
func (r Rules) all() []field {
	var implied []field
	if r.Scaled {
		implied = append(implied, field{path: replicas, holder: defaulted})
	}
	if r.SharedList != "" {
		implied = append(implied, field{path: at(r.SharedList), holder: shared})
	}
	return append(implied, r.fields...)
}

func at(pattern string) jsonpath.Path { return jsonpath.Pattern(pattern) }

func spec(obj map[string]any) map[string]any {
	spec, _ := obj["spec"].(map[string]any)
	return spec
}

func hasClusterIP(service map[string]any) bool { return spec(service)["type"] != "ExternalName" }

func needsAddress(service map[string]any) bool {
	return hasClusterIP(service) && spec(service)["clusterIP"] != "None"
}

func hasNodePorts(service map[string]any) bool {
	return spec(service)["type"] == "NodePort" || spec(service)["type"] == "LoadBalancer"
}

func hasHealthCheckPort(service map[string]any) bool {
	return spec(service)["type"] == "LoadBalancer" && spec(service)["externalTrafficPolicy"] == "Local"
}

func isAggregated(role map[string]any) bool { return role["aggregationRule"] != nil }

func convertsByWebhook(crd map[string]any) bool {
	conversion, _ := spec(crd)["conversion"].(map[string]any)
	return conversion["strategy"] == "Webhook"
}

func verifiesService(api map[string]any) bool {
	return spec(api)["service"] != nil && spec(api)["insecureSkipTLSVerify"] != true
}
