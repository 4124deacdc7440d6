package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// clusterScopedKinds are Kubernetes' own. They are needed only when there is no cluster to ask.
var clusterScopedKinds = []string{
	"APIService", "CSIDriver", "CSINode", "CertificateSigningRequest", "ClusterRole", "ClusterRoleBinding",
	"ClusterTrustBundle", "CustomResourceDefinition", "DeviceClass", "FlowSchema", "IPAddress", "IngressClass",
	"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration", "Namespace",
	"Node", "PersistentVolume", "PriorityClass", "PriorityLevelConfiguration", "ResourceSlice", "RuntimeClass",
	"ServiceCIDR", "StorageClass", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	"ValidatingWebhookConfiguration", "VolumeAttachment", "VolumeAttributesClass",
}

// scopeOf believes the cluster before the chart.
func (e *execution) scopeOf(kind schema.GroupKind) (namespaced, known bool) {
	if namespaced, known := e.served.Namespaced[kind]; known {
		return namespaced, true
	}
	if namespaced, known := e.defined[kind]; known || e.server != nil {
		return namespaced, known
	}
	return !slices.Contains(clusterScopedKinds, kind.Kind), true
}

// learnScope asks the cluster again if the kind is new to us.
func (e *execution) learnScope(ctx context.Context, kind schema.GroupKind) (namespaced, known bool, err error) {
	if namespaced, known := e.scopeOf(kind); known {
		return namespaced, true, nil
	}
	fresh, err := e.request.served(ctx, justNow)
	if err != nil {
		return false, false, err
	}
	namespaced, known = fresh.Namespaced[kind]
	return namespaced, known, nil
}

// place gives each object the namespace that it will have in the cluster.
func (e *execution) place(objects []*unstructured.Unstructured) {
	for _, obj := range objects {
		if namespaced, known := e.scopeOf(obj.GroupVersionKind().GroupKind()); known && !namespaced {
			obj.SetNamespace("")
		} else {
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), e.owner.GetNamespace()))
		}
	}
}

// checkWrite refuses an object that the options do not allow.
func (e *execution) checkWrite(ctx context.Context, obj *unstructured.Unstructured) error {
	kind := obj.GroupVersionKind().GroupKind()
	isRecord := strings.HasPrefix(obj.GetName(), releasePrefix) ||
		obj.Object["type"] == releaseType || obj.Object["type"] == helmSecretType
	if kind == (schema.GroupKind{Kind: "Secret"}) && isRecord {
		// A forged one would say which objects another owner may adopt.
		return terminal.Mark(fmt.Errorf("%s: a chart may not write the record of a release", idOf(obj)))
	}
	namespaced, known, err := e.learnScope(ctx, kind)
	switch {
	case err != nil:
		return err
	case !known && !e.options.ClusterScoped: // It might come to be served as a cluster-scoped kind.
		return fmt.Errorf("%s: the cluster does not serve %s: install its CustomResourceDefinition", idOf(obj), kind)
	}
	if err := e.checkScope(namespaced || !known, obj.GetNamespace()); err != nil {
		return terminal.Mark(fmt.Errorf("%s: %w", idOf(obj), err))
	}
	return nil
}

// checkScope takes the empty namespace of a namespaced kind for all of them.
func (r *request) checkScope(namespaced bool, namespace string) error {
	switch allowed := r.options.Namespaces; {
	case !namespaced && !r.options.ClusterScoped:
		return errors.New("it is cluster-scoped, which needs chart.Options.ClusterScoped")
	case !namespaced || namespace == r.owner.GetNamespace():
		return nil
	case slices.Contains(allowed, namespace) || slices.Contains(allowed, AllNamespaces):
		return nil
	}
	return fmt.Errorf("it is outside the owner's namespace, which needs %q in chart.Options.Namespaces",
		cmp.Or(namespace, AllNamespaces))
}
