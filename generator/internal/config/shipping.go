package config

import (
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
