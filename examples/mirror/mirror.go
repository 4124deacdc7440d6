// Package mirror is an operator on built-in kinds. It copies each Secret that is
// marked for sharing into the namespaces that opt in, and lists the copies of
// registry credentials as pull secrets on their ServiceAccounts.
package mirror

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/generated/corev1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// The labels that users set.
const (
	// ShareLabel, set to "true" on a Secret in the home namespace, shares it.
	ShareLabel = "mirror.example.com/share"
	// FromLabel, set to the name of the home namespace, opts a namespace in.
	FromLabel = "mirror.example.com/from"
	// MemberLabel, set to "true" on a Secret in the home namespace, says that its
	// KubeconfigKey leads to another cluster to serve.
	MemberLabel = "mirror.example.com/member"
)

// A Mirror shares the Secrets of one namespace.
type Mirror struct {
	// Home is that namespace. Whoever may write Secrets there decides what is shared.
	Home string
	// Members turns on MemberLabel.
	Members bool
}

// Cache returns the options that the manager needs. They keep strangers' Secrets out of memory.
func (m Mirror) Cache() cache.Options {
	return cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.Secret{}: {Namespaces: map[string]cache.Config{
		m.Home:              {LabelSelector: labels.Everything()},
		cache.AllNamespaces: {LabelSelector: m.copySelector()},
	}}}}
}

// Setup adds the loops to mgr. They end with ctx.
func (m Mirror) Setup(ctx context.Context, mgr manager.Manager) error {
	sources := corev1ctrl.NewSecretReconcileLoop("sources", mgr, reconcile.Options{Manages: m.isShared})
	if err := m.holdSources(ctx, sources, mgr.GetAPIReader()); err != nil {
		return err
	}
	if m.Members {
		if err := m.followMembers(ctx, mgr); err != nil {
			return err
		}
	}
	return m.serve(ctx, mgr, "", nil)
}

// serve runs the loops for the namespaces of a member cluster or, if that is nil, of the manager's own.
func (m Mirror) serve(ctx context.Context, hub manager.Manager, prefix string, member cluster.Cluster) error {
	var target cluster.Cluster = hub
	if member != nil {
		target = member
	}
	applier, err := apply.New(target, apply.Options{FieldManager: "mirror"})
	if err != nil {
		return err
	}
	copier := &copier{
		Mirror: m, hub: hub.GetClient(), target: target.GetClient(), isHub: member == nil,
		set: func(name string) apply.Interface { return applier.Set(name) },
	}
	linker := &linker{Mirror: m, client: target.GetClient()}

	err = corev1ctrl.NewNamespaceReconcileLoop(prefix+"namespaces", hub, reconcile.Options{
		Cluster:    member,
		Dependents: applier,
		Sources:    []source.Source{onSecrets(hub, m.isShared, copier.optedIn), onSecrets(target, m.isCopy, namespaceOf)},
	}).RunNamespaceReconciler(ctx, copier)
	if err != nil {
		return err
	}
	return corev1ctrl.NewServiceAccountReconcileLoop(prefix+"serviceaccounts", hub, reconcile.Options{
		Cluster: member,
		Sources: []source.Source{onSecrets(target, m.isCopy, linker.accountsBeside)},
	}).RunServiceAccountReconciler(ctx, linker)
}

// onSecrets wakes the objects that affected names, when a Secret changes that matches or did before.
func onSecrets(c cluster.Cluster, matches func(client.Object) bool, affected handler.MapFunc) source.Source {
	return reconcile.Watch[client.Object](c.GetCache(), &corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(
		func(ctx context.Context, secret client.Object) []reconcile.Request {
			if !matches(secret) {
				return nil
			}
			return affected(ctx, secret)
		}), predicate.ResourceVersionChangedPredicate{})
}
