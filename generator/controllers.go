package generator

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/catalog"
	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
	"github.com/reconcilergen/reconciler-gen/templates"
)

// declarer adds the config's controllers to the code of its entries.
type declarer struct {
	report  *config.Report
	entries []*entry
	untyped []config.UntypedKind
	// own are the kinds that resources declares.
	own []templates.Type
	// blank is the code of an entry before it has a package.
	blank templates.Package
	// operator gathers what the manifests need to know of the controllers.
	operator manifests.Operator
}

// declare returns the entries, with one more for each built-in package that only a
// controller needs, and the operator as the manifests see it.
func declare(
	ctx context.Context, cfg *config.Config, report *config.Report, entries []*entry, blank templates.Package,
) ([]*entry, manifests.Operator) {
	operator := manifests.Operator{Name: cfg.Operator.Value}
	if len(cfg.Controllers) == 0 {
		return entries, operator
	}
	d := declarer{operator: operator, report: report, entries: entries, untyped: cfg.Untyped, blank: blank}
	d.own = typesOf(ctx, entries, cfg.Untyped)
	var declared []templates.Controller
	var positions []config.Position
	lines := map[schema.GroupKind]int{}
	for _, c := range cfg.Controllers {
		owner, resource, ok := d.find(c.For)
		code, role := templates.Controller{Operator: cfg.Operator.Value, For: owner}, manifests.Controller{}
		code.Owns, role.Owns = d.findAll(c.Owns)
		code.Reads, role.Reads = d.findAll(c.Reads)
		code.Patches, role.Patches = d.findAll(c.Patches)
		code.StatusPatches, role.StatusPatches = d.findAll(c.StatusPatches)
		code.Deletes, role.Deletes = d.findAll(c.Deletes)
		inputs := slices.Concat(code.Owns, code.Reads, code.Patches, code.StatusPatches, code.Deletes)
		role.AwaitsKinds = slices.ContainsFunc(inputs, d.isForeign)
		switch line, repeated := lines[catalog.GroupKind(owner)]; {
		case !ok:
		case owner.Untyped():
			report.Errorf(c.For.Position,
				"%s has no Go type, which the kind in \"for\" needs; list its Go package in resources instead",
				owner.Kind)
		case repeated:
			report.Errorf(c.For.Position,
				"%s already has a controller on line %d, and two would prune each other's objects; merge them",
				owner.Kind, line)
		default:
			lines[catalog.GroupKind(owner)] = c.For.Line
			role.For, role.HasStatus = resource, d.hasStatus(ctx, owner, c.For.Position)
			code.Admission, code.Versions = c.Admission, d.convertedVersions(owner, c.For.Position)
			declared = append(declared, code)
			d.install(code, role)
			positions = append(positions, c.For.Position)
		}
	}

	for i, c := range declared {
		isNamesake := func(other templates.Controller) bool {
			return other.For != c.For && other.For.Kind == c.For.Kind
		}
		if slices.ContainsFunc(declared, isNamesake) {
			c.Name = strings.ToLower(catalog.GroupKind(c.For).String())
		}
		d.entryFor(c.For, positions[i]).addController(c, positions[i])
	}
	return d.entries, d.operator
}

// install adds a controller to the operator.
func (d *declarer) install(code templates.Controller, role manifests.Controller) {
	d.operator.Controllers = append(d.operator.Controllers, role)
	if code.Admission {
		d.operator.Reviewed = append(d.operator.Reviewed, manifests.Reviewed{
			GroupVersionKind: catalog.GroupKind(code.For).WithVersion(code.For.Version),
			Plural:           role.For.Resource,
			Builtin:          catalog.IsBuiltinGroup(code.For.Group),
		})
	}
	if len(code.Versions) > 0 {
		d.operator.Converted = append(d.operator.Converted, role.For)
	}
}

// find returns the type that a name stands for, and the name of that type in a role.
func (d *declarer) find(name config.Text) (templates.Type, schema.GroupResource, bool) {
	t, err := d.findType(name)
	if slices.Contains(d.own, t) && !t.Untyped() {
		_, err = d.entriesOf(t)[0].pkg.GroupVersion()
	}
	if err != nil {
		d.report.Errorf(name.Position, "%v", err)
		return t, schema.GroupResource{}, false
	}
	// A marker on any version of the kind holds for all.
	resource := schema.GroupResource{Group: t.Group, Resource: manifests.DefaultPlural(string(t.Kind))}
	for _, version := range d.own {
		if catalog.GroupKind(version) == catalog.GroupKind(t) {
			traits := d.traits(version, name.Position)
			resource.Resource = cmp.Or(traits.Plural, resource.Resource)
			t.ClusterScoped = t.ClusterScoped || traits.ClusterScoped
		}
	}
	if t.ClusterScoped {
		d.operator.ClusterScoped = append(d.operator.ClusterScoped, resource)
	}
	return t, resource, true
}

// isForeign reports whether another project defines t, so that a cluster may lack the kind.
func (d *declarer) isForeign(t templates.Type) bool {
	return !catalog.IsBuiltinGroup(t.Group) && (t.Untyped() || !d.entriesOf(t)[0].pkg.Editable)
}

func (d *declarer) findAll(names []config.Text) (types []templates.Type, resources []schema.GroupResource) {
	lines := map[schema.GroupKind]int{}
	for _, name := range names {
		t, resource, ok := d.find(name)
		switch line, repeated := lines[catalog.GroupKind(t)]; {
		case !ok:
		case repeated:
			d.report.Errorf(name.Position, "kind %s is already listed on line %d; remove one", t.Kind, line)
		default:
			lines[catalog.GroupKind(t)] = name.Line
			types, resources = append(types, t), append(resources, resource)
		}
	}
	return types, resources
}

// entriesOf returns the entries of the config for the package of t.
func (d *declarer) entriesOf(t templates.Type) []*entry {
	return slices.DeleteFunc(slices.Clone(d.entries), func(e *entry) bool { return e.code.APIPath != t.APIPath })
}

// traits returns what the markers of a type in d.own say, or what the config says in their place.
func (d *declarer) traits(t templates.Type, at config.Position) manifests.Traits {
	for _, kind := range d.untyped {
		if t == catalog.TypeOf("", kind.GroupVersionKind) {
			return manifests.Traits{Plural: kind.Plural, ClusterScoped: kind.ClusterScoped}
		}
	}
	traits, err := manifests.TraitsOf(d.entriesOf(t)[0].pkg.Markers(string(t.Kind)))
	if err != nil {
		d.report.Errorf(at, "the markers of %s in %s: %v", t.Kind, t.APIPath, err)
	}
	return traits
}

// hasStatus reports whether the runtime stores a status for t. Where the CRD is another's, a field tells.
func (d *declarer) hasStatus(ctx context.Context, t templates.Type, at config.Position) bool {
	if strings.HasPrefix(t.APIPath, "k8s.io/") {
		return false // The status of Kubernetes' own kinds belongs to their own controllers.
	}
	entries := d.entriesOf(t)
	hasField, err := entries[0].pkg.HasStatus(ctx, string(t.Kind))
	if err != nil {
		d.report.Errorf(at, "%v", err)
	}
	hasCRD := slices.ContainsFunc(entries, func(e *entry) bool { return e.CRDs })
	if hasField && hasCRD && !d.traits(t, at).StatusSubresource {
		d.report.Warnf(at, "the status of %s cannot be stored; mark the type +kubebuilder:subresource:status", t.Kind)
		return false
	}
	return hasField
}

// entryFor returns the entry that lists t, or else one for its package, which it adds if need be.
func (d *declarer) entryFor(t templates.Type, at config.Position) *entry {
	entries := d.entriesOf(t)
	if len(entries) > 0 {
		listing := slices.IndexFunc(entries, func(e *entry) bool { return slices.Contains(e.code.Kinds, t.Kind) })
		return entries[max(0, listing)]
	}
	e := newEntry(config.Resource{Package: config.Text{Value: t.APIPath, Position: at}}, t.APIPath, d.blank)
	e.code.Name = load.DefaultName(t.Group, t.Version)
	d.entries = append(d.entries, e)
	return e
}

func (e *entry) addController(c templates.Controller, at config.Position) {
	e.code.Controllers = append(e.code.Controllers, c)
	if i, listed := slices.BinarySearch(e.code.Kinds, c.For.Kind); !listed {
		e.code.Kinds, e.positions[c.For.Kind] = slices.Insert(e.code.Kinds, i, c.For.Kind), at
	}
}
