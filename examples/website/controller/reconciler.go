package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// ReasonSecretMissing says that a Website is not ready because the Secret that it names does not exist.
const ReasonSecretMissing = "SecretMissing"

// A Reconciler makes the cluster hold the objects of each Website.
type Reconciler struct {
	Applier apply.Interface
	// Cache is asked for the metadata of Secrets, and never for their data.
	Cache client.Reader
}

// ReconcileWebsite applies the site's objects, and says in its status how far they are.
func (r *Reconciler) ReconcileWebsite(ctx context.Context, site *webv1.Website) (reconcile.Result, error) {
	desired, err := r.desired(ctx, site)
	if apierrors.IsNotFound(err) {
		// The Secret wakes the site when it appears. Until then, what runs is left running.
		meta.SetStatusCondition(&site.Status.Conditions, secretMissing(site))
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	result, err := r.Applier.Apply(ctx, site, desired...)
	ready := result.Condition()
	meta.SetStatusCondition(&site.Status.Conditions, ready)
	if ready.Status == metav1.ConditionTrue {
		site.Status.URL = address(site)
	}
	return reconcile.Result{}, err
}

// Plan says what ReconcileWebsite would do for site, whose spec need not be stored yet.
func (r *Reconciler) Plan(ctx context.Context, site *webv1.Website) (apply.Plan, error) {
	desired, err := r.desired(ctx, site)
	if err != nil {
		return apply.Plan{Err: err}, err
	}
	return r.Applier.Plan(ctx, site, desired...)
}

// desired lists what must exist. A part that is switched off is nil, and so is pruned.
func (r *Reconciler) desired(ctx context.Context, site *webv1.Website) ([]client.Object, error) {
	revision, err := r.envRevision(ctx, site)
	if err != nil {
		return nil, err
	}
	return []client.Object{
		apply.Hook(apply.PreSync, migration(site)),
		apply.CreateOnly(password(site)),
		content(site),
		deployment(site, revision),
		service(site),
		ingress(site),
	}, nil
}

// envRevision changes whenever the site's Secret does. A hash of the data would
// too, but would let those who can read a Deployment test guesses at a password.
func (r *Reconciler) envRevision(ctx context.Context, site *webv1.Website) (string, error) {
	if site.Spec.EnvSecretName == "" {
		return "", nil
	}
	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	if err := r.Cache.Get(ctx, client.ObjectKey{Namespace: site.Namespace, Name: site.Spec.EnvSecretName}, secret); err != nil {
		return "", fmt.Errorf("reading spec.envSecretName: %w", err)
	}
	return secret.ResourceVersion, nil
}

func secretMissing(site *webv1.Website) metav1.Condition {
	return metav1.Condition{
		Type:               apply.ConditionReady,
		Status:             metav1.ConditionFalse,
		ObservedGeneration: site.Generation,
		Reason:             ReasonSecretMissing,
		Message:            fmt.Sprintf("waiting for Secret %q, which spec.envSecretName names", site.Spec.EnvSecretName),
	}
}

func address(site *webv1.Website) string {
	if site.Spec.Host != "" {
		return "http://" + site.Spec.Host
	}
	return fmt.Sprintf("http://%s.%s.svc", site.Name, site.Namespace)
}
