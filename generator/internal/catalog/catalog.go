// Package catalog finds the kind that a name in a declared controller stands for.
package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/suggest"
	"github.com/reconcilergen/reconciler-gen/templates"
)

// Find returns the type that name stands for: Kind, Kind.group or Kind.version.group, in any
// letter case, where the group of Pod is "core". It looks among own, then among [Builtin].
func Find(name string, own []templates.Type) (templates.Type, error) {
	for _, types := range [][]templates.Type{own, Builtin()} {
		var matches []templates.Type
		for _, t := range types {
			named := slices.ContainsFunc(spellings(t), func(s string) bool { return strings.EqualFold(s, name) })
			if named && !slices.Contains(matches, t) {
				matches = append(matches, t)
			}
		}
		if len(matches) == 1 {
			return matches[0], nil
		}
		if len(matches) > 1 {
			return templates.Type{}, ambiguous(name, matches)
		}
	}
	return templates.Type{}, unknown(name, slices.Concat(own, Builtin()))
}

// ShortName returns the shortest name for which [Find] gives t.
func ShortName(t templates.Type, own []templates.Type) string {
	for _, name := range spellings(t) {
		if found, err := Find(name, own); err == nil && found == t {
			return name
		}
	}
	return FullName(t)
}

// FullName returns Kind.version.group.
func FullName(t templates.Type) string { return spellings(t)[2] }

// TypeOf returns the type of a kind in the package with the import path apiPath, or with no Go type if that is empty.
func TypeOf(apiPath string, kind schema.GroupVersionKind) templates.Type {
	return templates.Type{APIPath: apiPath, Group: kind.Group, Version: kind.Version, Kind: templates.Kind(kind.Kind)}
}

// GroupKind returns what identifies the type in all its versions.
func GroupKind(t templates.Type) schema.GroupKind {
	return schema.GroupKind{Group: t.Group, Kind: string(t.Kind)}
}

// spellings returns the names of a type, the shortest first.
func spellings(t templates.Type) []string {
	kind, group := string(t.Kind), cmp.Or(t.Group, "core")
	return []string{kind, kind + "." + group, kind + "." + t.Version + "." + group}
}

func ambiguous(name string, matches []templates.Type) error {
	for detail := range spellings(matches[0]) {
		var names []string
		for _, t := range matches {
			names = append(names, spellings(t)[detail])
		}
		slices.Sort(names)
		names = slices.Compact(names)
		if len(names) == len(matches) {
			return fmt.Errorf("kind %q is ambiguous; write %s", name, strings.Join(names, " or "))
		}
	}
	return fmt.Errorf("kind %q is declared in both %s and %s; list only one of them in resources",
		name, matches[0].APIPath, matches[1].APIPath)
}

func unknown(name string, types []templates.Type) error {
	kind, _, qualified := strings.Cut(name, ".")
	var all, sameKind []string
	for _, t := range types {
		all = append(all, spellings(t)...)
		if strings.EqualFold(string(t.Kind), kind) {
			sameKind = append(sameKind, spellings(t)[1:]...)
		}
	}
	nearest, ok := suggest.Nearest(name, all)
	if qualified && len(sameKind) > 0 {
		nearest, _ = suggest.Nearest(name, sameKind)
		nearest, ok = cmp.Or(nearest, sameKind[0]), true
	}
	if ok {
		return fmt.Errorf("no kind %q in resources or in Kubernetes; did you mean %q?", name, nearest)
	}
	return fmt.Errorf("no kind %q in resources or in Kubernetes; add the Go package that declares it to resources, "+
		"or an entry with its \"kind\" and \"plural\"", name)
}
