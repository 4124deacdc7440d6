package config

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The name of a Lease is a DNS subdomain, and the name of a field manager has at most 128 characters.
const maxOperatorLength = 128

var (
	validOperator      = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	validQualifiedKind = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*(\.[A-Za-z0-9-]+)*$`)
)

func (d *decoder) operator(n *yaml.Node) Text {
	name, ok := d.text(n, "operator")
	if ok && (!validOperator.MatchString(name.Value) || len(name.Value) > maxOperatorLength) {
		d.Errorf(name.Position,
			"operator %q must be at most %d lower-case letters, digits, dashes and dots, such as website-operator",
			name.Value, maxOperatorLength)
	}
	return name
}

func (d *decoder) controllers(list *yaml.Node) []Controller {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		d.Errorf(at(list), "controllers must be a list of at least one entry, such as \"- for: Website\"")
		return nil
	}
	var controllers []Controller
	for entry := range d.items(list) {
		var c Controller
		var hasKind bool
		d.mapping(entry, "an entry of controllers", []string{"for"}, fields{
			"for":       func(n *yaml.Node) { c.For, hasKind = d.qualifiedKind(n, "for") },
			"owns":      func(n *yaml.Node) { c.Owns = d.qualifiedKinds(n) },
			"reads":     func(n *yaml.Node) { c.Reads = d.qualifiedKinds(n) },
			"patches":   func(n *yaml.Node) { c.Patches, c.StatusPatches = d.patchedKinds(n) },
			"admission": func(n *yaml.Node) { c.Admission = d.boolean(n, "admission") },
			"deletes":   func(n *yaml.Node) { c.Deletes = d.qualifiedKinds(n) },
		})
		if hasKind {
			controllers = append(controllers, c)
		}
	}
	return controllers
}

func (d *decoder) qualifiedKinds(list *yaml.Node) []Text {
	if isNull(list) {
		return nil
	}
	var kinds []Text
	for item := range d.items(list) {
		if kind, ok := d.qualifiedKind(item, "a kind"); ok {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// patchedKinds reads entries such as Pod and Pod/status.
func (d *decoder) patchedKinds(list *yaml.Node) (kinds, statuses []Text) {
	if isNull(list) {
		return nil, nil
	}
	for item := range d.items(list) {
		entry, ok := d.text(item, "a kind")
		name, subresource, isSubresource := strings.Cut(entry.Value, "/")
		kind := Text{Value: name, Position: entry.Position}
		switch {
		case !ok || !d.checkQualifiedKind(kind):
		case !isSubresource:
			kinds = append(kinds, kind)
		case strings.EqualFold(subresource, "status"):
			statuses = append(statuses, kind)
		default:
			d.Errorf(entry.Position, "%q cannot be patched; write %s or %s/status", entry.Value, name, name)
		}
	}
	return kinds, statuses
}

func (d *decoder) qualifiedKind(n *yaml.Node, what string) (Text, bool) {
	kind, ok := d.text(n, what)
	return kind, ok && d.checkQualifiedKind(kind)
}

func (d *decoder) checkQualifiedKind(kind Text) bool {
	valid := validQualifiedKind.MatchString(kind.Value)
	if !valid {
		d.Errorf(kind.Position,
			"kind %q must look like Deployment or Deployment.apps; write several as [Secret, ConfigMap]", kind.Value)
	}
	return valid
}
