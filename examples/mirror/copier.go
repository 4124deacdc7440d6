package mirror

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// copyLabel holds the name of the home namespace on each copy.
const copyLabel = "mirror.example.com/copied-from"

// A copier keeps the copies in one cluster. Their owner is their namespace, and each
// is a set of its own: a set is not pruned while any of it fails, and one name that
// is taken must not keep another Secret from being withdrawn.
type copier struct {
	Mirror
	hub, target client.Reader
	isHub       bool
	set         func(name string) apply.Interface
}

func (c *copier) ReconcileNamespace(ctx context.Context, namespace *corev1.Namespace) (reconcile.Result, error) {
	sources, err := c.sourcesFor(ctx, namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	copies, err := c.copies(ctx, c.target, client.InNamespace(namespace.Name))
	if err != nil {
		return reconcile.Result{}, err
	}
	var errs []error
	for _, existing := range copies {
		if !slices.ContainsFunc(sources, func(source corev1.Secret) bool { return source.Name == existing.Name }) {
			_, err := c.set(existing.Name).Delete(ctx, namespace)
			errs = append(errs, err)
		}
	}
	for _, source := range sources {
		_, err := c.set(source.Name).Apply(ctx, namespace, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace.Name, Name: source.Name, Labels: map[string]string{copyLabel: c.Home},
			},
			Type: source.Type,
			Data: source.Data,
		})
		errs = append(errs, err)
	}
	return reconcile.Result{}, errors.Join(errs...)
}

// sourcesFor returns the Secrets that belong in a namespace.
func (c *copier) sourcesFor(ctx context.Context, namespace *corev1.Namespace) ([]corev1.Secret, error) {
	if namespace.Labels[FromLabel] != c.Home || c.isHub && namespace.Name == c.Home {
		return nil, nil
	}
	var shared corev1.SecretList
	err := c.hub.List(ctx, &shared, client.InNamespace(c.Home), client.MatchingLabels{ShareLabel: "true"})
	return slices.DeleteFunc(shared.Items, func(s corev1.Secret) bool { return s.DeletionTimestamp != nil }), err
}

// optedIn returns the namespaces that a change to a shared Secret affects.
func (c *copier) optedIn(ctx context.Context, _ client.Object) []reconcile.Request {
	return requestsFor(ctx, c.target, &corev1.NamespaceList{}, client.MatchingLabels{FromLabel: c.Home})
}

func namespaceOf(_ context.Context, obj client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: obj.GetNamespace()}}}
}

func (m Mirror) copySelector() labels.Selector {
	return labels.SelectorFromSet(labels.Set{copyLabel: m.Home})
}

// isCopy also asks for the owner, since anyone can put the label on a Secret.
func (m Mirror) isCopy(secret client.Object) bool {
	owner := metav1.GetControllerOf(secret)
	ownedByItsNamespace := owner != nil && owner.Kind == "Namespace" && owner.Name == secret.GetNamespace()
	return secret.GetLabels()[copyLabel] == m.Home && ownedByItsNamespace
}

func (m Mirror) copies(ctx context.Context, reader client.Reader, where client.ListOption) ([]corev1.Secret, error) {
	var labelled corev1.SecretList
	err := reader.List(ctx, &labelled, where, client.MatchingLabelsSelector{Selector: m.copySelector()})
	return slices.DeleteFunc(labelled.Items, func(s corev1.Secret) bool { return !m.isCopy(&s) }), err
}

// requestsFor names the objects of a list.
func requestsFor(
	ctx context.Context, reader client.Reader, list client.ObjectList, where client.ListOption,
) []reconcile.Request {
	var requests []reconcile.Request
	err := reader.List(ctx, list, where)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			key := client.ObjectKeyFromObject(item.(client.Object))
			requests = append(requests, reconcile.Request{NamespacedName: key})
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Could not find what a Secret affects")
	}
	return requests
}
