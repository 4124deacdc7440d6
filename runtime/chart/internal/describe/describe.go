package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
)

// needs is read by the generator's package scaffold.
type needs struct {
	Owns, Reads []schema.GroupVersionKind
	// Plurals holds the plural of each kind that the chart defines, by Kind.group.
	Plurals map[string]string
	// Rules are the rights that the chart grants, which the operator must hold to grant them.
	Rules         []rbacv1.PolicyRule
	Namespaces    []string
	ClusterScoped bool
	Values        map[string]any
	// Warnings say what could not be found out, and what was granted more widely than the chart does.
	Warnings []string
}

// What differs between the renderings for these two owners depends on the owner.
var (
	sampleOwner = client.ObjectKey{Namespace: "namespace-of-the-owner", Name: "sample"}
	otherOwner  = client.ObjectKey{Namespace: "another-namespace", Name: "other"}
)

var (
	anywhere = []string{chart.AllNamespaces}
	crdKind  = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
)

func describe(ctx context.Context, s *subject) (*needs, error) {
	widest := chart.Options{Namespaces: anywhere, ClusterScoped: true}
	sample := s.explore(ctx, sampleOwner, widest)
	if sample.rendered == 0 {
		return nil, sample.failures[0].err
	}
	other := s.explore(ctx, otherOwner, widest)
	if other.rendered == 0 { // The chart demands a certain name, so no owner has another.
		other = sample
	}

	n := &needs{Plurals: map[string]string{}, Values: s.values}
	for _, failed := range sample.failures {
		n.warn("the chart does not render for %s, so kinds and rights for that may be missing: %v",
			failed.scenario, failed.err)
	}
	n.addKinds(sample)
	n.warnOfUnrenderedKinds(s.namedKinds)
	if err := n.addRules(sample.objects, other.objects); err != nil {
		return nil, err
	}
	n.addOptions(sample.namespaces(sampleOwner), other.namespaces(otherOwner), func(options chart.Options) bool {
		return s.explore(ctx, sampleOwner, options).rendered == sample.rendered
	})
	return n, nil
}

func (n *needs) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(n.Warnings, warning) {
		n.Warnings = append(n.Warnings, warning)
	}
}

func (n *needs) addKinds(e *exploration) {
	for _, obj := range e.objects {
		n.Owns = n.appendIfNew(n.Owns, obj.GroupVersionKind())
		if obj.GroupVersionKind().GroupKind() == crdKind.GroupKind() {
			defined := textAt(obj, "spec", "names", "kind") + "." + textAt(obj, "spec", "group")
			n.Plurals[defined] = textAt(obj, "spec", "names", "plural")
		}
	}
	for _, l := range e.lookups {
		n.Reads = n.appendIfNew(n.Reads, l.Kind)
	}
	n.Reads = n.appendIfNew(n.Reads, crdKind) // A definition that comes or goes changes what .Capabilities says.
}

// appendIfNew adds kind to kinds, unless it is already owned or read in some version.
func (n *needs) appendIfNew(kinds []schema.GroupVersionKind, kind schema.GroupVersionKind) []schema.GroupVersionKind {
	isSame := func(other schema.GroupVersionKind) bool { return other.GroupKind() == kind.GroupKind() }
	if slices.ContainsFunc(n.Owns, isSame) || slices.ContainsFunc(n.Reads, isSame) {
		return kinds
	}
	return append(kinds, kind)
}

func (n *needs) warnOfUnrenderedKinds(named sets.Set[string]) {
	unrendered := named.Clone().Delete("List")
	for _, kind := range n.Owns {
		unrendered.Delete(kind.Kind)
	}
	if len(unrendered) > 0 {
		n.warn("these values do not render the chart's %s; "+
			"to allow that, switch it on with --values, or add it to \"owns\"",
			strings.Join(sets.List(unrendered), ", "))
	}
}

// namespaces returns the namespaces that the chart uses, other than the owner's.
func (e *exploration) namespaces(owner client.ObjectKey) sets.Set[string] {
	used := sets.New[string]()
	for _, obj := range e.objects {
		used.Insert(obj.GetNamespace())
	}
	for _, l := range e.lookups {
		used.Insert(l.Namespace)
	}
	return used.Delete("", owner.Namespace)
}

// addOptions finds the narrowest options that suffice for the sample owner.
func (n *needs) addOptions(sample, other sets.Set[string], suffice func(chart.Options) bool) {
	for _, namespace := range sets.List(sample.Difference(other)) {
		n.warn("the chart uses the namespace %s, whose name depends on the owner's; "+
			"add those of your owners, or chart.AllNamespaces, to the chart's Options", namespace)
	}
	n.Namespaces = sets.List(sample)
	if suffice(chart.Options{Namespaces: n.Namespaces}) {
		return
	}
	n.ClusterScoped = !suffice(chart.Options{Namespaces: anywhere})
	if !suffice(chart.Options{Namespaces: n.Namespaces, ClusterScoped: true}) {
		n.Namespaces = anywhere
	}
}

func textAt(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	return value
}
