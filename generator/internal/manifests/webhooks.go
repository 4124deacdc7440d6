package manifests

import (
	"cmp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
)

// WebhookFile is the name of the file that holds an operator's webhook configurations and their Service.
const WebhookFile = "webhooks.yaml"

const admissionGroup = admissionv1.GroupName

type object = map[string]any

// A Site is where an operator is installed. In a chart, its fields hold placeholders.
type Site struct {
	Namespace string
	// Watched, unless it is empty, is added to the matchExpressions of each webhook's namespaceSelector.
	Watched string
}

// Webhooks returns the content of [WebhookFile].
func (o Operator) Webhooks(site Site) ([]byte, error) {
	webhooks, err := o.webhooks(site)
	if err != nil {
		return nil, err
	}
	var mutating, validating []object
	for _, w := range webhooks {
		encoded, err := site.encodeWebhook(w.MutatingWebhook)
		switch {
		case err != nil:
			return nil, err
		case w.mutating:
			mutating = append(mutating, encoded)
		default:
			validating = append(validating, encoded)
		}
	}

	documents := []object{o.service(site)}
	if len(mutating) > 0 {
		documents = append(documents, o.configuration("MutatingWebhookConfiguration", mutating))
	}
	if len(validating) > 0 {
		documents = append(documents, o.configuration("ValidatingWebhookConfiguration", validating))
	}
	return encodeAll(documents)
}

// webhooks returns the controllers' webhooks and the markers', sorted by name as controller-gen does.
func (o Operator) webhooks(site Site) ([]markedWebhook, error) {
	var all []markedWebhook
	for _, r := range o.Reviewed {
		all = append(all, markedWebhook{MutatingWebhook: r.preview(o.Name)})
		if _, validates := o.Source.Validators[r.Kind]; validates {
			all = append(all, markedWebhook{MutatingWebhook: r.validator(site.Namespace)})
		}
	}
	var faults source.Faults
	for _, w := range o.Source.webhooks {
		isNamesake := func(other markedWebhook) bool { return other.Name == w.Name && other.mutating == w.mutating }
		if slices.ContainsFunc(all, isNamesake) {
			faults.Addf(w.at, "+%s: another webhook is named %s; choose another name", webhookMarker, w.Name)
		}
		all = append(all, w)
	}

	for i, w := range all {
		if w.servedElsewhere {
			continue
		}
		service := admissionv1.ServiceReference{Namespace: site.Namespace, Name: WebhookService(o.Name)}
		if marked := w.ClientConfig.Service; marked != nil {
			service.Path = marked.Path
		}
		all[i].ClientConfig.Service = &service
	}
	slices.SortStableFunc(all, func(a, b markedWebhook) int { return cmp.Compare(a.Name, b.Name) })
	return all, faults.Err()
}

func (s Site) encodeWebhook(webhook admissionv1.MutatingWebhook) (object, error) {
	encoded, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&webhook)
	if err != nil || s.Watched == "" {
		return encoded, err
	}
	path := []string{"namespaceSelector", "matchExpressions"}
	requirements, _, err := unstructured.NestedSlice(encoded, path...)
	if err != nil {
		return nil, err
	}
	return encoded, unstructured.SetNestedSlice(encoded, append(requirements, s.Watched), path...)
}

func (o Operator) service(site Site) object {
	return object{
		"apiVersion": "v1",
		"kind":       "Service",
		"metadata":   object{"name": WebhookService(o.Name), "namespace": site.Namespace},
		"spec": object{
			"selector": object{"app.kubernetes.io/name": o.Name},
			"ports":    []object{{"name": "webhooks", "port": 443, "targetPort": 9443}},
		},
	}
}

func (o Operator) configuration(kind string, webhooks []object) object {
	return object{
		"apiVersion": admissionv1.SchemeGroupVersion.String(),
		"kind":       kind,
		"metadata":   object{"name": o.Name},
		"webhooks":   webhooks,
	}
}
