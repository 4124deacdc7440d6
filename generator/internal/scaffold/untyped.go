package scaffold

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/catalog"
	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/templates"
)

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

// untypedResource returns the entry that declares one of the chart's kinds, which has no Go type.
func (b *builder) untypedResource(kind schema.GroupVersionKind) resource {
	name := catalog.FullName(catalog.TypeOf("", kind))
	plural, guessed := b.Chart.pluralOf(kind.GroupKind())
	parsed, _ := config.ParseKind(name)
	if parsed != kind || kind.Group == "" || !config.IsPlural(plural) {
		b.errs = append(b.errs, fmt.Errorf("the chart uses the kind %q of %q, which no cluster serves",
			kind.Kind, kind.GroupVersion()))
	}
	if guessed {
		b.addition.Warnings = append(b.addition.Warnings, fmt.Sprintf(
			"guessed that the plural of %s is %q; if `kubectl api-resources` says otherwise, correct it in %s",
			kind.GroupKind(), plural, disk.Display(b.workspace.Config.File)))
	}
	return resource{Kind: name, Plural: plural}
}
