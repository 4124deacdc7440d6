package main

import (
	"context"
	"io/fs"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

// needs is read by the generator's package scaffold.
type needs struct {
	Owns, Reads []schema.GroupVersionKind
	// Plurals are those of the kinds that the chart defines, by Kind.group.
	Plurals map[string]string
	// Rules are the rights that the chart grants, which the operator must hold to grant them.
	Rules         []rbacv1.PolicyRule
	Namespaces    []string
	ClusterScoped bool
	Values        map[string]any
}

const ownNamespace = "namespace-of-the-owner"

func describe(ctx context.Context, files fs.FS, values map[string]any) (needs, error) {
	nothing := inputs.InMemory(inputs.Memory{Scheme: scheme.Scheme}, ownNamespace)
	ctx = pass.With(ctx, &pass.Scope{Inputs: nothing})
	render := func(options chart.Options) ([]client.Object, error) {
		c, err := chart.New(nil, files, options)
		if err != nil {
			return nil, err
		}
		owner := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace, Name: "sample"}}
		return c.Render(ctx, owner, values)
	}
	anywhere := []string{chart.AllNamespaces}
	objects, err := render(chart.Options{Namespaces: anywhere, ClusterScoped: true})
	if err != nil {
		return needs{}, err
	}

	var lookedUp []schema.GroupVersionKind
	namespaces := sets.New[string]()
	for _, request := range nothing.Requests() {
		lookedUp = append(lookedUp, request.Kind)
		namespaces.Insert(request.Namespace)
	}

	n := needs{Plurals: map[string]string{}, Values: values}
	for _, obj := range objects {
		namespaces.Insert(obj.GetNamespace())
		n.Owns = appendKind(n.Owns, nil, obj.GetObjectKind().GroupVersionKind())
		if err := n.note(obj.(*unstructured.Unstructured), objects); err != nil {
			return needs{}, err
		}
	}
	// A definition that comes or goes changes the capabilities that templates see.
	for _, kind := range append(lookedUp, schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}) {
		n.Reads = appendKind(n.Reads, n.Owns, kind)
	}

	// The narrowest options are those with which it still renders.
	n.Namespaces = sets.List(namespaces.Delete("", ownNamespace))
	if _, err := render(chart.Options{Namespaces: n.Namespaces}); err != nil {
		_, err := render(chart.Options{Namespaces: anywhere})
		n.ClusterScoped = err != nil
		if _, err := render(chart.Options{Namespaces: n.Namespaces, ClusterScoped: true}); err != nil {
			n.Namespaces = anywhere
		}
	}
	return n, nil
}

// appendKind adds kind unless kinds or others have it in some version.
func appendKind(kinds, others []schema.GroupVersionKind, kind schema.GroupVersionKind) []schema.GroupVersionKind {
	if slices.ContainsFunc(slices.Concat(kinds, others), func(other schema.GroupVersionKind) bool { return other.GroupKind() == kind.GroupKind() }) {
		return kinds
	}
	return append(kinds, kind)
}

func (n *needs) note(obj *unstructured.Unstructured, all []client.Object) error {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(obj.Object, path...)
		return value
	}
	switch obj.GroupVersionKind().GroupKind().String() {
	case "CustomResourceDefinition.apiextensions.k8s.io":
		n.Plurals[text("spec", "names", "kind")+"."+text("spec", "group")] = text("spec", "names", "plural")
	case "Role." + rbacv1.GroupName, "ClusterRole." + rbacv1.GroupName:
		var role rbacv1.ClusterRole
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &role); err != nil {
			return err
		}
		for _, rule := range role.Rules {
			rule.ResourceNames = nil // They often follow from the owner's name.
			n.Rules = append(n.Rules, rule)
		}
		if role.AggregationRule != nil { // The server lets only those who may do anything write such a role.
			n.Rules = append(n.Rules, rbacv1.PolicyRule{APIGroups: []string{rbacv1.GroupName}, Resources: []string{"clusterroles"}, Verbs: []string{"bind", "escalate"}})
		}
	case "RoleBinding." + rbacv1.GroupName, "ClusterRoleBinding." + rbacv1.GroupName:
		kind, name := text("roleRef", "kind"), text("roleRef", "name")
		if !slices.ContainsFunc(all, func(role client.Object) bool {
			return role.GetObjectKind().GroupVersionKind().Kind == kind && role.GetName() == name
		}) {
			resource := map[string]string{"Role": "roles", "ClusterRole": "clusterroles"}[kind]
			n.Rules = append(n.Rules, rbacv1.PolicyRule{APIGroups: []string{rbacv1.GroupName}, Resources: []string{resource}, Verbs: []string{"bind"}, ResourceNames: []string{name}})
		}
	}
	return nil
}
