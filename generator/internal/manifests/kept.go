package manifests

import (
	"bytes"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// KeptCRD returns one of the generated [CRDs] for a chart. Helm does not delete it, which would delete
// every object of the kind, and the operator's conversion webhook is in the site's namespace.
func (o Operator) KeptCRD(content []byte, site Site) ([]byte, error) {
	// The keys are sorted, so the versions come last. They are nearly all of the text, and need no decoding.
	const versionsKey = "  versions:\n"
	head, versions, _ := bytes.Cut(content, []byte("\n"+versionsKey))
	var crd object
	if err := yaml.Unmarshal(slices.Concat(head, []byte("\n")), &crd); err != nil {
		return nil, err
	}
	err := unstructured.SetNestedField(crd, "keep", "metadata", "annotations", "helm.sh/resource-policy")
	if err != nil {
		return nil, err
	}
	found, _, _ := unstructured.NestedFieldNoCopy(crd, "spec", "conversion", "webhook", "clientConfig", "service")
	if service, _ := found.(object); service["name"] == WebhookService(o.Name) {
		service["namespace"] = site.Namespace
	}
	head, err = encodeYAML(crd)
	return slices.Concat(head, []byte(versionsKey), versions), err
}
