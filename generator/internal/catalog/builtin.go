package catalog

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/templates"
)

// stable lists the kinds of Kubernetes that can be watched, in their newest stable
// version. Reading them from k8s.io/api would double the time of a run.
var stable = []struct{ path, group, kinds string }{
	{"k8s.io/api/admissionregistration/v1", "admissionregistration.k8s.io",
		"MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration " +
			"ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration"},
	{"k8s.io/api/apps/v1", "apps", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"},
	{"k8s.io/api/autoscaling/v2", "autoscaling", "HorizontalPodAutoscaler"},
	{"k8s.io/api/batch/v1", "batch", "CronJob Job"},
	{"k8s.io/api/certificates/v1", "certificates.k8s.io",
		"CertificateSigningRequest ClusterTrustBundle PodCertificateRequest"},
	{"k8s.io/api/coordination/v1", "coordination.k8s.io", "Lease"},
	{"k8s.io/api/core/v1", "",
		"ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim " +
			"Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount"},
	{"k8s.io/api/discovery/v1", "discovery.k8s.io", "EndpointSlice"},
	{"k8s.io/api/events/v1", "events.k8s.io", "Event"},
	{"k8s.io/api/flowcontrol/v1", "flowcontrol.apiserver.k8s.io", "FlowSchema PriorityLevelConfiguration"},
	{"k8s.io/api/networking/v1", "networking.k8s.io", "IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR"},
	{"k8s.io/api/node/v1", "node.k8s.io", "RuntimeClass"},
	{"k8s.io/api/policy/v1", "policy", "PodDisruptionBudget"},
	{"k8s.io/api/rbac/v1", "rbac.authorization.k8s.io", "ClusterRole ClusterRoleBinding Role RoleBinding"},
	{"k8s.io/api/resource/v1", "resource.k8s.io",
		"DeviceClass DeviceTaintRule ResourceClaim ResourceClaimTemplate ResourceSlice"},
	{"k8s.io/api/scheduling/v1", "scheduling.k8s.io", "PriorityClass"},
	{"k8s.io/api/storage/v1", "storage.k8s.io",
		"CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass"},
	{"k8s.io/api/storagemigration/v1", "storagemigration.k8s.io", "StorageVersionMigration"},
	{"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1", "apiextensions.k8s.io", "CustomResourceDefinition"},
}

// clusterScoped lists the kinds in stable that have no namespace.
var clusterScoped = strings.Fields(`
	CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle
	CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IPAddress IngressClass MutatingAdmissionPolicy
	MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass
	PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass StorageVersionMigration
	ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment
	VolumeAttributesClass`)

// APIService is Kubernetes' own, but its Go type is in a module that an operator does not otherwise need.
var APIService = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}

// IsBuiltinGroup reports whether an API server serves the group with no CustomResourceDefinition.
func IsBuiltinGroup(group string) bool {
	for _, p := range stable {
		if p.group == group {
			return true
		}
	}
	return group == APIService.Group
}

// Builtin returns Kubernetes' own stable kinds.
func Builtin() []templates.Type {
	var types []templates.Type
	for _, p := range stable {
		for kind := range strings.FieldsSeq(p.kinds) {
			types = append(types, templates.Type{
				APIPath: p.path, Group: p.group, Version: path.Base(p.path), Kind: templates.Kind(kind),
				ClusterScoped: slices.Contains(clusterScoped, kind),
			})
		}
	}
	return types
}
