// Package controller reconciles Websites.
package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// The loop reads Websites and writes their status. The applier keeps its record on
// them, and a controller reference to one needs the right to its finalizers.
// +kubebuilder:rbac:groups=web.example.com,resources=websites,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=web.example.com,resources=websites/status,verbs=patch
// +kubebuilder:rbac:groups=web.example.com,resources=websites/finalizers,verbs=update
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// The dependents. Update is for the dry run that shows whether one has to be recreated.
// +kubebuilder:rbac:groups="",resources=configmaps;secrets,verbs=get;list;watch;create;patch;delete;update
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingresses,verbs=get;list;watch;create;patch;delete

// Name is the operator's name in the cluster. As a field manager, it must never change.
const Name = "website-operator"

// An Applier writes the objects of Websites and watches them, as [apply.Applier] does.
type Applier interface {
	apply.Interface
	reconcile.Dependents
}

// Run adds the loop for Websites to mgr, and returns.
func Run(ctx context.Context, mgr manager.Manager, applier Applier) error {
	loop := webv1ctrl.NewWebsiteReconcileLoop("website", mgr, reconcile.Options{
		Dependents: applier,
		References: []reconcile.Reference{reconcile.RefersTo(&corev1.Secret{}, envSecret)},
	})
	return loop.RunWebsiteReconciler(ctx, &Reconciler{Applier: applier, Cache: mgr.GetCache()})
}

func envSecret(site *webv1.Website) []client.ObjectKey {
	return []client.ObjectKey{{Name: site.Spec.EnvSecretName}}
}
