package scaffold

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/catalog"
	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
)

// pluralOf returns the resource of a kind that has no Go type. It is a guess unless the chart
// defines the kind, or grants rights on a resource that is spelt like a plural of the kind.
func (c *Chart) pluralOf(kind schema.GroupKind) (plural string, guessed bool) {
	if defined := c.Plurals[kind.String()]; defined != "" {
		return defined, false
	}
	lower, usual := strings.ToLower(kind.Kind), manifests.DefaultPlural(kind.Kind)
	for _, candidate := range []string{usual, lower + "s", lower + "es", lower} {
		names := func(r rule) bool {
			return slices.Contains(r.APIGroups, kind.Group) && slices.Contains(r.Resources, candidate)
		}
		if slices.ContainsFunc(c.Rules, names) {
			return candidate, false
		}
	}
	return usual, kind != catalog.APIService
}
