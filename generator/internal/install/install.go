// Package install describes how an operator is installed, once for both the manifests that "new" writes
// and the generated Helm chart.
package install

import (
	"bytes"
	"embed"
	"path"
	"text/template"

	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
)

// These are templates with the delimiters [[ and ]], since a chart's files hold Helm's {{ and }}.
//
//go:embed files
var files embed.FS

// An Installation is an operator's account, bindings and Deployment. Its exported names are what the templates see.
type Installation struct {
	Name, Namespace string
	// Webhooks is true if the operator serves any.
	Webhooks bool
	// RendersCharts is true if the operator's renderers run Helm charts.
	RendersCharts bool

	// ChartName is empty outside a chart, and so are the fields after it.
	ChartName string
	// ClusterScopedRole is a manifest of the rights that an operator needs beyond the namespaces that it watches.
	ClusterScopedRole string
	// MarkedNamespaces each hold a Role that has the operator's name.
	MarkedNamespaces []string
}

// Manifest returns the content of account.yaml or deployment.yaml, or of a file below chart/.
func (i Installation) Manifest(name string) ([]byte, error) {
	file := "files/" + name + ".tmpl"
	parsed, err := template.New(path.Base(file)).Delims("[[", "]]").ParseFS(files, file)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err = parsed.Execute(&content, i)
	return content.Bytes(), err
}

// InChart reports whether the manifests are to be Helm's templates.
func (i Installation) InChart() bool { return i.ChartName != "" }

// Image is the default repository of the operator's image. For a name with no host, a cluster would
// ask a public registry, where anybody could take that name.
func (i Installation) Image() string { return "localhost/" + i.Name }

// Requests are the resources that the operator's container asks for.
func (Installation) Requests() string { return "{cpu: 10m, memory: 64Mi}" }

// MemoryLimit is for the operator's container. With charts, it has room for all workers at the limits of a rendering.
func (i Installation) MemoryLimit() string {
	if i.RendersCharts {
		return "2Gi"
	}
	return "256Mi"
}

// LeaseRole names the Role in the operator's own namespace.
func (i Installation) LeaseRole() string { return manifests.LeaseRole(i.Name) }

// ClusterScopedName names the ClusterScopedRole.
func (i Installation) ClusterScopedName() string { return i.Name + "-cluster-scoped" }

// A Binding gives a role to the operator's account. With no namespace, it is a ClusterRoleBinding.
type Binding struct {
	RoleKind, Name, Namespace, Role string
	Operator                        Installation
}

// Bind lets a template make a Binding.
func (i Installation) Bind(roleKind, name, namespace, role string) Binding {
	return Binding{RoleKind: roleKind, Name: name, Namespace: namespace, Role: role, Operator: i}
}
