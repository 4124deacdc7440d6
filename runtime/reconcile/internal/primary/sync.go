package primary

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
)

// syncPatience is how long the informer may take to sync before its namespaces are tried one by one.
const syncPatience = 5 * time.Second

// WaitForSync implements source.SyncingSource. It does not wait for the cache's other informers, which may never sync.
//
// Nor does it wait for a namespace that cannot be listed, if another can. The informer goes on
// trying that namespace, and its objects are reconciled when they arrive.
func (s *Source[T]) WaitForSync(ctx context.Context) error {
	overdue := time.NewTicker(syncPatience)
	defer overdue.Stop()
	for {
		select {
		case <-s.subscription.synced:
			return nil
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return nil
			}
			return fmt.Errorf("timed out waiting for the cache of %s to sync", s.Kind.GroupKind())
		case <-overdue.C:
		}

		namespaces := inputs.CachedNamespaces(s.Cluster.GetCache(), s.Kind)
		if len(namespaces) == 1 {
			continue
		}
		if failed := s.reportUnlistable(ctx, namespaces); failed > 0 && failed < len(namespaces) {
			return nil
		}
	}
}

// reportUnlistable logs each namespace in which the kind cannot be listed, and returns their number.
func (s *Source[T]) reportUnlistable(ctx context.Context, namespaces []string) (failed int) {
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	failures := make([]error, len(namespaces))
	var lists sync.WaitGroup
	for i, namespace := range namespaces {
		lists.Go(func() {
			list := &metav1.PartialObjectMetadataList{}
			list.SetGroupVersionKind(s.Kind)
			failures[i] = s.Cluster.GetAPIReader().List(ctx, list, client.InNamespace(namespace), client.Limit(1))
		})
	}
	lists.Wait()

	for i, err := range failures {
		if err != nil {
			failed++
			log.FromContext(ctx).Error(err, "The namespace is not served until the operator can list and watch in it",
				"namespace", namespaces[i], "kind", s.Kind.GroupKind().String())
		}
	}
	return failed
}
