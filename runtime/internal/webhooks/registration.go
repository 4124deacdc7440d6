package webhooks

import (
	"bytes"
	"crypto/x509"
	"fmt"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

var (
	admissionV1              = admissionregistrationv1.SchemeGroupVersion
	validatingConfigurations = admissionV1.WithResource("validatingwebhookconfigurations")
	mutatingConfigurations   = admissionV1.WithResource("mutatingwebhookconfigurations")
	definitions              = schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	}
)

// A registration is a webhook configuration or a CRD, with its webhooks that point at the operator's Service.
type registration struct {
	ref             objectRef
	resourceVersion string
	webhooks        []registeredWebhook
}

type registeredWebhook struct {
	webhookFields
	// pointer is the JSON pointer of the webhook in its object.
	pointer string
}

// webhookFields are the same in both sorts of configuration and in a CRD, whose webhook has no name.
type webhookFields struct {
	Name         string                                      `json:"name"`
	ClientConfig admissionregistrationv1.WebhookClientConfig `json:"clientConfig"`
}

func readRegistration(ref objectRef, obj *unstructured.Unstructured, service string) (registration, error) {
	var content struct {
		Webhooks []webhookFields `json:"webhooks"`
		Spec     struct {
			Conversion struct {
				Webhook webhookFields `json:"webhook"`
			} `json:"conversion"`
		} `json:"spec"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &content); err != nil {
		return registration{}, fmt.Errorf("%s: %w", ref, err)
	}
	r := registration{ref: ref, resourceVersion: obj.GetResourceVersion()}
	add := func(webhook webhookFields, pointer string) {
		if target := webhook.ClientConfig.Service; target != nil && target.Name == service {
			r.webhooks = append(r.webhooks, registeredWebhook{webhook, pointer})
		}
	}
	for i, webhook := range content.Webhooks {
		add(webhook, fmt.Sprintf("/webhooks/%d", i))
	}
	add(content.Spec.Conversion.Webhook, "/spec/conversion/webhook")
	return r, nil
}

// An operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// patch returns what makes each webhook trust the certificates and have its path, or nil if nothing is to do.
// The patch is locked to the resourceVersion.
func (r registration) patch(
	needed []*x509.Certificate, pathOf func(webhook, current string) string,
) ([]operation, error) {
	var operations []operation
	for _, webhook := range r.webhooks {
		config := webhook.ClientConfig
		bundle, err := trusting(config.CABundle, needed)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(bundle, config.CABundle) {
			operations = append(operations, operation{"add", webhook.pointer + "/clientConfig/caBundle", bundle})
		}
		current := ptr.Deref(config.Service.Path, "")
		if path := pathOf(webhook.Name, current); path != current {
			operations = append(operations, operation{"add", webhook.pointer + "/clientConfig/service/path", path})
		}
	}
	if operations == nil {
		return nil, nil
	}
	return append(operations, operation{"replace", "/metadata/resourceVersion", r.resourceVersion}), nil
}

// serviceNamespace returns the namespace of the Service that all registrations point at. They must not be empty.
func serviceNamespace(all []registration) (string, error) {
	namespace := all[0].webhooks[0].ClientConfig.Service.Namespace
	for _, r := range all {
		for _, webhook := range r.webhooks {
			if other := webhook.ClientConfig.Service.Namespace; other != namespace {
				return "", fmt.Errorf("%s points at the namespace %s, and %s at %s: install them together",
					all[0].ref, namespace, r.ref, other)
			}
		}
	}
	return namespace, nil
}
