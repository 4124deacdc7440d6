package reconciletest

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// webhookConfigurations hold the webhooks of all the manifests in a folder.
type webhookConfigurations struct {
	validating *admissionregistrationv1.ValidatingWebhookConfiguration
	mutating   *admissionregistrationv1.MutatingWebhookConfiguration
}

var probedConfigurations = []string{"validating", "mutating"}

func probeLabel(configuration string) string { return "reconciletest/" + configuration }

func readWebhookConfigurations(dir string) (webhookConfigurations, error) {
	all := webhookConfigurations{
		validating: &admissionregistrationv1.ValidatingWebhookConfiguration{},
		mutating:   &admissionregistrationv1.MutatingWebhookConfiguration{},
	}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)) {
			return err
		}
		if err := all.readFile(path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	if err == nil && len(all.validating.Webhooks)+len(all.mutating.Webhooks) == 0 {
		err = fmt.Errorf("the manifests in %s have no admission webhook: "+
			"set `admission` in codegen.yaml, and generate again", dir)
	}
	return all, err
}

func (all webhookConfigurations) readFile(path string) error {
	text, err := os.ReadFile(path)
	// Other files, such as a kustomization, need not be manifests.
	if err != nil || !bytes.Contains(text, []byte(admissionregistrationv1.SchemeGroupVersion.String())) {
		return err
	}
	objects, err := apply.Decode(bytes.NewReader(text))
	if err != nil {
		return err
	}
	for _, obj := range objects {
		var validating admissionregistrationv1.ValidatingWebhookConfiguration
		var mutating admissionregistrationv1.MutatingWebhookConfiguration
		switch obj.GetObjectKind().GroupVersionKind().Kind {
		case "ValidatingWebhookConfiguration":
			err = convert.Into(obj, &validating)
		case "MutatingWebhookConfiguration":
			err = convert.Into(obj, &mutating)
		}
		if err != nil {
			return err
		}
		all.validating.Webhooks = append(all.validating.Webhooks, validating.Webhooks...)
		all.mutating.Webhooks = append(all.mutating.Webhooks, mutating.Webhooks...)
	}
	return nil
}

// pointAt has every webhook call service, whatever its manifest says, and only for the namespaces if there are any.
func (all webhookConfigurations) pointAt(service admissionregistrationv1.ServiceReference, namespaces []string) {
	for i := range all.validating.Webhooks {
		webhook := &all.validating.Webhooks[i]
		webhook.ClientConfig = calling(service, webhook.ClientConfig)
		webhook.NamespaceSelector = within(namespaces, webhook.NamespaceSelector)
	}
	for i := range all.mutating.Webhooks {
		webhook := &all.mutating.Webhooks[i]
		webhook.ClientConfig = calling(service, webhook.ClientConfig)
		webhook.NamespaceSelector = within(namespaces, webhook.NamespaceSelector)
	}
}

func calling(
	service admissionregistrationv1.ServiceReference, original admissionregistrationv1.WebhookClientConfig,
) admissionregistrationv1.WebhookClientConfig {
	if original.Service != nil {
		service.Path = original.Service.Path
	}
	return admissionregistrationv1.WebhookClientConfig{Service: &service}
}

func within(namespaces []string, selector *metav1.LabelSelector) *metav1.LabelSelector {
	if len(namespaces) == 0 {
		return selector
	}
	selector = cmp.Or(selector, &metav1.LabelSelector{})
	selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
		Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces,
	})
	return selector
}

// addProbe gives each configuration a webhook for the ConfigMaps with its probe label.
func (all webhookConfigurations) addProbe(service admissionregistrationv1.ServiceReference) {
	service.Path = new(probePath)
	config := admissionregistrationv1.WebhookClientConfig{Service: &service}
	rules := []admissionregistrationv1.RuleWithOperations{{
		Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
		Rule: admissionregistrationv1.Rule{
			APIGroups: []string{corev1.GroupName}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"},
		},
	}}
	labelled := func(configuration string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{probeLabel(configuration): service.Namespace}}
	}
	const name = "probe.reconciletest.local"
	noSideEffects, versions := new(admissionregistrationv1.SideEffectClassNone), []string{"v1"}
	all.validating.Webhooks = append(all.validating.Webhooks, admissionregistrationv1.ValidatingWebhook{
		Name: name, ClientConfig: config, Rules: rules, ObjectSelector: labelled("validating"),
		SideEffects: noSideEffects, AdmissionReviewVersions: versions,
	})
	all.mutating.Webhooks = append(all.mutating.Webhooks, admissionregistrationv1.MutatingWebhook{
		Name: name, ClientConfig: config, Rules: rules, ObjectSelector: labelled("mutating"),
		SideEffects: noSideEffects, AdmissionReviewVersions: versions,
	})
}
