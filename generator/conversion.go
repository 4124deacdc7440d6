package generator

import (
	"slices"

	"github.com/reconcilergen/reconciler-gen/generator/internal/catalog"
	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/templates"
)

// findType is [catalog.Find], except that a name with no version stands for the hub of a kind that has one.
func (d *declarer) findType(name config.Text) (templates.Type, error) {
	found, err := catalog.Find(name.Value, d.own)
	if err == nil {
		return found, nil
	}
	withoutSpokes := slices.DeleteFunc(slices.Clone(d.own), func(t templates.Type) bool {
		return !t.Untyped() && d.hasMethod(t, "ConvertTo", name.Position)
	})
	hub, errHub := catalog.Find(name.Value, withoutSpokes)
	if errHub == nil && slices.Contains(d.own, hub) {
		return hub, nil
	}
	return found, err
}

// convertedVersions returns the other versions of a controller's kind, if the operator converts between them.
// It does if the kind's CRD is generated, a version is a Hub, and the config names no other webhook.
func (d *declarer) convertedVersions(owner templates.Type, at config.Position) []templates.Type {
	var versions, hubs []templates.Type
	for _, t := range d.own {
		if catalog.GroupKind(t) != catalog.GroupKind(owner) || t.Untyped() || slices.Contains(versions, t) {
			continue
		}
		entries := d.entriesOf(t)
		hasCRD := slices.ContainsFunc(entries, func(e *entry) bool { return e.CRDs })
		hasWebhook := slices.ContainsFunc(entries, func(e *entry) bool { return e.CRDOptions.ConversionWebhook != nil })
		if !hasCRD || hasWebhook {
			return nil
		}
		versions = append(versions, t)
	}
	if len(versions) < 2 {
		return nil
	}
	for _, t := range versions {
		if d.hasMethod(t, "Hub", at) {
			hubs = append(hubs, t)
		}
	}
	if len(hubs) == 0 {
		return nil
	}
	if len(hubs) > 1 {
		d.report.Errorf(at, "%s has a Hub method in both %s and %s; keep one, and convert the other version to it",
			owner.Kind, hubs[0].Version, hubs[1].Version)
		return nil
	}
	for _, t := range versions {
		if t != hubs[0] && (!d.hasMethod(t, "ConvertTo", at) || !d.hasMethod(t, "ConvertFrom", at)) {
			d.report.Errorf(at, "%s in %s needs the methods ConvertTo and ConvertFrom, since %s is its Hub",
				owner.Kind, t.APIPath, hubs[0].Version)
		}
	}
	return slices.DeleteFunc(versions, func(t templates.Type) bool { return t == owner })
}

func (d *declarer) hasMethod(t templates.Type, method string, at config.Position) bool {
	has, err := d.entriesOf(t)[0].pkg.HasMethod(string(t.Kind), method)
	if err != nil {
		d.report.Errorf(at, "%v", err)
	}
	return has
}
