package mirror

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/generated/corev1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// Finalizer keeps a shared Secret until its copies in the same cluster are gone.
const Finalizer = "mirror.example.com/copies"

func (m Mirror) isShared(secret client.Object) bool {
	return secret.GetNamespace() == m.Home && secret.GetLabels()[ShareLabel] == "true"
}

// holdSources makes "kubectl delete" of a shared Secret return only when it has been
// withdrawn. It asks the server, because a cache may not have seen the last copy yet.
func (m Mirror) holdSources(ctx context.Context, loop corev1ctrl.SecretReconcileLoop, server client.Reader) error {
	return loop.RunSecretReconciler(ctx, &corev1ctrl.SecretFinalizerFuncs{
		Name: Finalizer,
		OnFinalizeSecret: func(ctx context.Context, source *corev1.Secret) error {
			copies, err := m.copies(ctx, server, client.MatchingFields{"metadata.name": source.Name})
			if err == nil && len(copies) > 0 {
				return reconcile.RetryAfter(time.Second)
			}
			return err
		},
	})
}
