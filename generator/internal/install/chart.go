package install

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
)

const (
	releaseNamespace = "{{ quote $.Release.Namespace }}"
	// watchedNamespaces is a requirement of a label selector. Every namespace has that label.
	watchedNamespaces = `{key: kubernetes.io/metadata.name, operator: ` +
		`{{ with .Values.watchNamespaces }}In, values: {{ toJson . }}{{ else }}Exists{{ end }} }`
)

// Chart returns the files of a Helm chart that installs the operator, by their paths in the chart.
// crds holds the content of each generated CRD, by the name of its file.
func Chart(name string, operator manifests.Operator, crds map[string][]byte) (map[string][]byte, error) {
	// No comment or marker can hold these placeholders, so a user's text never becomes an action.
	site := manifests.Site{Namespace: "namespace" + rand.Text(), Watched: "watched" + rand.Text()}
	toTemplate := strings.NewReplacer(
		site.Namespace, releaseNamespace, site.Watched, watchedNamespaces, "{{", `{{ "{{" }}`)

	generated, err := generatedManifests(operator, crds, site)
	if err != nil {
		return nil, err
	}
	chart := map[string][]byte{}
	for file, content := range generated {
		chart["templates/"+file] = []byte(toTemplate.Replace(string(content)))
	}

	installation := Installation{
		Name:             operator.Name,
		Namespace:        releaseNamespace,
		Webhooks:         operator.ServesWebhooks(),
		RendersCharts:    operator.Source.RendersCharts,
		ChartName:        name,
		MarkedNamespaces: operator.MarkedNamespaces(),
	}
	role, err := operator.ClusterScopedRole(installation.ClusterScopedName())
	if err != nil {
		return nil, err
	}
	installation.ClusterScopedRole = toTemplate.Replace(string(role))
	for file, source := range sources {
		chart[file], err = installation.Manifest(source)
		if err != nil {
			return nil, err
		}
	}
	return chart, nil
}

// sources holds the template of each file of a chart that is not made from a generated manifest.
var sources = map[string]string{
	"Chart.yaml":                "chart/Chart.yaml",
	"values.yaml":               "chart/values.yaml",
	"values.schema.json":        "chart/values.schema.json",
	"templates/account.yaml":    "account.yaml",
	"templates/deployment.yaml": "deployment.yaml",
	"templates/metrics.yaml":    "chart/metrics.yaml",
}

// generatedManifests returns the CRDs, roles and webhooks for a site, by the names of their files.
func generatedManifests(
	operator manifests.Operator, crds map[string][]byte, site manifests.Site,
) (generated map[string][]byte, err error) {
	generated = map[string][]byte{}
	for file, content := range crds {
		generated[file], err = operator.KeptCRD(content, site)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	generated[manifests.RoleFile], err = operator.Roles(site.Namespace)
	if err == nil && operator.ServesWebhooks() {
		generated[manifests.WebhookFile], err = operator.Webhooks(site)
	}
	return generated, err
}
