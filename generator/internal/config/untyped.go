package config

import (
	"regexp"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	dnsLabel  = `[a-z0-9](?:[-a-z0-9]*[a-z0-9])?`
	dnsDomain = dnsLabel + `(?:\.` + dnsLabel + `)*`
)

var (
	fullKind    = regexp.MustCompile(`^([A-Z][A-Za-z0-9]*)\.(v[0-9][a-z0-9]*)\.(` + dnsDomain + `)$`)
	validPlural = regexp.MustCompile(`^` + dnsLabel + `$`)
)

// An UntypedKind is an entry of the resources list that declares a kind with no Go type.
type UntypedKind struct {
	schema.GroupVersionKind
	// Position is where the kind is written.
	Position
	Plural        string
	ClusterScoped bool
}

// ParseKind reads Kind.version.group, where the group of Pod is "core".
func ParseKind(name string) (schema.GroupVersionKind, bool) {
	parts := fullKind.FindStringSubmatch(name)
	if parts == nil {
		return schema.GroupVersionKind{}, false
	}
	gvk := schema.GroupVersionKind{Kind: parts[1], Version: parts[2], Group: parts[3]}
	if gvk.Group == "core" {
		gvk.Group = ""
	}
	return gvk, true
}

// IsPlural reports whether s may be the plural of a kind.
func IsPlural(s string) bool { return validPlural.MatchString(s) }

// declaresUntypedKind tells the two sorts of entry in resources apart. Beside a package, kind is a misspelt kinds.
func (d *decoder) declaresUntypedKind(entry *yaml.Node) bool {
	if entry.Kind != yaml.MappingNode {
		return false
	}
	// The entry is read again, and its faults are reported then.
	silent := decoder{Report: &Report{}, values: d.values, textSize: d.textSize}
	keys := map[string]bool{}
	for key := range silent.pairs(entry) {
		keys[key.Value] = true
	}
	return !keys["package"] && (keys["kind"] || keys["plural"])
}

// untypedKind reports false for an entry that names no kind.
func (d *decoder) untypedKind(entry *yaml.Node) (UntypedKind, bool) {
	var kind UntypedKind
	seen := d.mapping(entry, "a kind with no Go type", []string{"kind"}, fields{
		"kind":   func(n *yaml.Node) { kind.GroupVersionKind, kind.Position = d.fullKind(n), at(n) },
		"plural": func(n *yaml.Node) { kind.Plural = d.plural(n) },
		"scope":  func(n *yaml.Node) { kind.ClusterScoped = d.isClusterScope(n) },
	})
	if !seen["plural"] {
		d.Errorf(at(entry), "a kind with no Go type needs the key \"plural\", with the NAME that "+
			"`kubectl api-resources` shows; for a kind that has a Go type, write \"package\" and \"kinds\"")
	}
	return kind, kind.Kind != ""
}

func (d *decoder) fullKind(n *yaml.Node) schema.GroupVersionKind {
	name, isText := d.text(n, "kind")
	gvk, isKind := ParseKind(name.Value)
	if isText && !isKind {
		d.Errorf(name.Position, "kind %q must be Kind.version.group, such as ServiceMonitor.v1.monitoring.coreos.com",
			name.Value)
	}
	return gvk
}

func (d *decoder) plural(n *yaml.Node) string {
	plural, ok := d.text(n, "plural")
	if ok && !IsPlural(plural.Value) {
		d.Errorf(plural.Position, "plural %q must be in lower case and have no group, such as servicemonitors",
			plural.Value)
	}
	return plural.Value
}

func (d *decoder) isClusterScope(n *yaml.Node) bool {
	scope, ok := d.text(n, "scope")
	if ok && scope.Value != "Cluster" && scope.Value != "Namespaced" {
		d.Errorf(scope.Position, "scope %q must be Namespaced or Cluster", scope.Value)
	}
	return scope.Value == "Cluster"
}
