package config

import (
	"go/build"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/mod/module"
)

var (
	validName = regexp.MustCompile(`^[a-z][a-z0-9]*$`)
	validKind = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)
)

// IsName reports whether s may be the name of a resource.
func IsName(s string) bool { return validName.MatchString(s) }

func (d *decoder) config(root *yaml.Node, c *Config) {
	var controllers *yaml.Node
	seen := d.mapping(root, "the config", []string{"resources", "controllers"}, fields{
		"output": func(n *yaml.Node) {
			if output, ok := d.path(n, "output"); ok {
				c.Output = output
			}
		},
		"header": func(n *yaml.Node) {
			if file, ok := d.path(n, "header"); ok {
				c.Header = d.header(c.Abs(file.Value), file.Position)
			}
		},
		"context":  func(n *yaml.Node) { c.Context = d.boolean(n, "context") },
		"operator": func(n *yaml.Node) { c.Operator = d.operator(n) },
		"manifests": func(n *yaml.Node) {
			if folder, ok := d.path(n, "manifests"); ok {
				c.Manifests = folder
			}
		},
		"namespace":   func(n *yaml.Node) { c.Namespace = d.namespace(n) },
		"chart":       func(n *yaml.Node) { c.Chart = d.chart(n) },
		"reference":   func(n *yaml.Node) { c.Reference = d.reference(n) },
		"resources":   func(n *yaml.Node) { c.Resources, c.Untyped = d.resources(n) },
		"controllers": func(n *yaml.Node) { controllers, c.Controllers = n, d.controllers(n) },
	})
	if c.Namespace == "" && c.Operator.Value != "" {
		c.Namespace = DefaultNamespace(c.Operator.Value)
	}
	if c.Chart.Value != "" && controllers == nil {
		d.Errorf(c.Chart.Position, "chart installs an operator of declared controllers; add the key \"controllers\"")
	}
	if controllers != nil && !seen["operator"] {
		d.Errorf(at(controllers), "controllers need the key \"operator\", which names their field manager, "+
			"role and lease, as in \"operator: website-operator\"")
	}
}

func (d *decoder) resources(list *yaml.Node) (resources []Resource, untyped []UntypedKind) {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		d.Errorf(at(list), "resources must be a list of at least one entry, such as \"- package: k8s.io/api/core/v1\"")
		return nil, nil
	}
	for entry := range d.items(list) {
		if d.declaresUntypedKind(entry) {
			if kind, ok := d.untypedKind(entry); ok {
				untyped = append(untyped, kind)
			}
		} else if r, ok := d.resource(entry); ok {
			resources = append(resources, r)
		}
	}
	return resources, untyped
}

// resource reports false for an entry that is too faulty to look into further.
func (d *decoder) resource(entry *yaml.Node) (Resource, bool) {
	var r Resource
	var hasPackage bool
	d.mapping(entry, "an entry of resources", []string{"package"}, fields{
		"package":  func(n *yaml.Node) { r.Package, hasPackage = d.goPackage(n) },
		"kinds":    func(n *yaml.Node) { r.Kinds = d.kinds(n) },
		"name":     func(n *yaml.Node) { r.Name = d.name(n) },
		"deepcopy": func(n *yaml.Node) { r.Deepcopy = d.boolean(n, "deepcopy") },
		"crds":     func(n *yaml.Node) { r.CRDs, r.CRDOptions = d.crds(n) },
	})
	return r, hasPackage
}

func (d *decoder) path(n *yaml.Node, key string) (Text, bool) {
	path, ok := d.text(n, key)
	if ok && strings.Contains(path.Value, `\`) {
		d.Errorf(path.Position, "%s must use forward slashes, so that it works on every system", key)
		return path, false
	}
	return path, ok
}

func (d *decoder) goPackage(n *yaml.Node) (Text, bool) {
	pkg, ok := d.path(n, "package")
	switch {
	case !ok:
	case strings.Contains(pkg.Value, "..."):
		d.Errorf(pkg.Position, "package %q is a pattern; give each package an entry of its own", pkg.Value)
	case strings.Contains(pkg.Value, "@"):
		d.Errorf(pkg.Position, "package %q has a version; leave that to go.mod", pkg.Value)
	case !build.IsLocalImport(pkg.Value) && module.CheckImportPath(pkg.Value) != nil:
		d.Errorf(pkg.Position, "package %q is neither an import path nor a folder such as ./api/v1", pkg.Value)
	default:
		return pkg, true
	}
	return pkg, false
}

// name returns a faulty name too, lest the default cause further faults.
func (d *decoder) name(n *yaml.Node) Text {
	name, ok := d.text(n, "name")
	if ok && !IsName(name.Value) {
		d.Errorf(name.Position, "name %q must be lower-case letters and digits and begin with a letter, such as webv1",
			name.Value)
	}
	return name
}

// kinds never returns nil, which would stand for every kind.
func (d *decoder) kinds(list *yaml.Node) []Text {
	kinds := []Text{}
	if isNull(list) || list.Kind == yaml.SequenceNode && len(list.Content) == 0 {
		d.Errorf(at(list), "kinds is empty; list some, or remove the key to get every kind")
		return kinds
	}
	for item := range d.items(list) {
		kind, ok := d.text(item, "a kind")
		switch {
		case !ok:
		case !validKind.MatchString(kind.Value):
			d.Errorf(kind.Position, "kind %q must be letters and digits; write several as [Secret, ConfigMap]",
				kind.Value)
		default:
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
