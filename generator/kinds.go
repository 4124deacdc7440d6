package generator

import (
	"context"
	"slices"

	"github.com/reconcilergen/reconciler-gen/generator/internal/catalog"
	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/templates"
)

// typesOf returns the kinds that resources declares: in the entries' packages, and with no Go type.
// Faults are reported elsewhere.
func typesOf(ctx context.Context, entries []*entry, untyped []config.UntypedKind) []templates.Type {
	var types []templates.Type
	for _, e := range entries {
		if e.pkg == nil {
			continue
		}
		kinds, _ := e.pkg.Kinds(ctx)
		version, _ := e.pkg.GroupVersion()
		for _, kind := range kinds {
			if kind.Watchable {
				types = append(types, catalog.TypeOf(e.pkg.Path, version.WithKind(kind.Name)))
			}
		}
	}
	for _, kind := range untyped {
		types = append(types, catalog.TypeOf("", kind.GroupVersionKind))
	}
	return types
}

// checkUntyped returns the kinds with no Go type, and reports and leaves out those that resources declares twice.
func checkUntyped(
	ctx context.Context, untyped []config.UntypedKind, entries []*entry, report *config.Report,
) []config.UntypedKind {
	if len(untyped) == 0 {
		return nil
	}
	typed := typesOf(ctx, entries, nil)
	var checked []config.UntypedKind
	for _, kind := range untyped {
		earlier := slices.IndexFunc(checked, func(other config.UntypedKind) bool {
			return other.GroupVersionKind == kind.GroupVersionKind
		})
		inPackage := slices.IndexFunc(typed, func(t templates.Type) bool {
			return t == catalog.TypeOf(t.APIPath, kind.GroupVersionKind)
		})
		switch {
		case earlier >= 0:
			report.Errorf(kind.Position, "kind %s is already listed on line %d; remove one",
				kind.Kind, checked[earlier].Line)
		case inPackage >= 0:
			report.Errorf(kind.Position, "kind %s has a Go type in %s, which is listed too; remove one",
				kind.Kind, typed[inPackage].APIPath)
		default:
			checked = append(checked, kind)
		}
	}
	return checked
}
