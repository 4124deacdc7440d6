package config

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// DefaultNamespace returns website-system for website-operator.
func DefaultNamespace(operator string) string {
	return strings.TrimSuffix(operator, "-operator") + "-system"
}

func (d *decoder) namespace(n *yaml.Node) string {
	name, ok := d.text(n, "namespace")
	if ok && len(validation.IsDNS1123Label(name.Value)) > 0 {
		d.Errorf(name.Position,
			"namespace %q must be at most 63 lower-case letters, digits and dashes, such as website-system", name.Value)
	}
	return name.Value
}

// Helm names a chart after its folder.
var validChartFolder = regexp.MustCompile(`(^|/)[a-z0-9]([-a-z0-9]*[a-z0-9])?/?$`)

func (d *decoder) chart(n *yaml.Node) Text {
	folder, ok := d.path(n, "chart")
	if ok && !validChartFolder.MatchString(folder.Value) {
		d.Errorf(folder.Position, "chart must be a folder whose name is lower-case letters, digits and dashes, "+
			"such as charts/website-operator")
	}
	return folder
}

func (d *decoder) reference(n *yaml.Node) Text {
	file, ok := d.path(n, "reference")
	if ok && !strings.HasSuffix(file.Value, ".md") {
		d.Errorf(file.Position, "reference must be a Markdown file, such as docs/api.md")
	}
	return file
}
