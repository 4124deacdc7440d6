package scaffold

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilergen/reconciler-gen/generator/internal/catalog"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
	"github.com/reconcilergen/reconciler-gen/templates"
)

// A standIn is a Go type with nothing but metadata. A controller can own only kinds that
// have a type, and one that renders a chart needs no more of it than the name.
type standIn struct {
	Kind, Plural string
	// Guessed says that nothing in the chart confirms the plural.
	Guessed bool
}

// typeOf returns the type of a kind, in any version.
func typeOf(kind schema.GroupVersionKind, own []templates.Type) (templates.Type, bool) {
	all := slices.Concat(own, catalog.Builtin())
	isKind := func(t templates.Type) bool { return catalog.GroupKind(t) == kind.GroupKind() }
	if i := slices.IndexFunc(all, isKind); i >= 0 {
		return all[i], true
	}
	return templates.Type{}, false
}

func shortNames(kinds []schema.GroupVersionKind, own []templates.Type) (names []string) {
	for _, kind := range kinds {
		if t, ok := typeOf(kind, own); ok {
			names = append(names, catalog.ShortName(t, own))
		}
	}
	slices.Sort(names)
	return names
}

// addStandIns drafts a package for each group and version that has kinds with no type.
func (b *builder) addStandIns(
	kinds []schema.GroupVersionKind, own []templates.Type,
) (types []templates.Type, packages []resource) {
	missing := map[schema.GroupVersion][]standIn{}
	for _, kind := range kinds {
		if _, ok := typeOf(kind, own); ok {
			continue
		}
		plural, guessed := b.Chart.pluralOf(kind.GroupKind())
		isResource := len(validation.IsDNS1123Subdomain(plural+"."+kind.Group)) == 0
		if !load.IsKindName(kind.Kind) || !load.IsVersion(kind.Version) || !isResource {
			b.errs = append(b.errs, fmt.Errorf("the chart uses the kind %q of %q, which no cluster serves",
				kind.Kind, kind.GroupVersion()))
			continue
		}
		missing[kind.GroupVersion()] = append(missing[kind.GroupVersion()], standIn{kind.Kind, plural, guessed})
	}
	byName := func(a, b schema.GroupVersion) int { return strings.Compare(a.String(), b.String()) }
	for _, version := range slices.SortedFunc(maps.Keys(missing), byName) {
		folder := path.Join("api", b.Lower+"chart", load.Squash(version.Group), version.Version)
		dir := b.workspace.Config.Abs(folder)
		file := filepath.Join(dir, "types.go")
		b.createFrom(file, "chart/standins.go", struct {
			schema.GroupVersion
			Kinds []standIn
		}{version, missing[version]})
		importPath, err := gomod.ImportPath(dir)
		b.errs = append(b.errs, err)
		for _, kind := range missing[version] {
			if kind.Guessed {
				b.addition.Warnings = append(b.addition.Warnings, fmt.Sprintf(
					"guessed that the plural of %s.%s is %q; "+
						"if `kubectl api-resources` says otherwise, correct it in %s",
					kind.Kind, version.Group, kind.Plural, disk.Display(file)))
			}
			types = append(types, templates.Type{
				APIPath: importPath, Group: version.Group, Version: version.Version, Kind: templates.Kind(kind.Kind),
			})
		}
		name := b.Lower + load.Squash(version.Group) + version.Version
		packages = append(packages, resource{Package: "./" + folder, Name: name, Deepcopy: true})
	}
	return types, packages
}
