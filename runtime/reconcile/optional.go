package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/crds"
)

// optionalRetry is the pause after a failure to follow an optional kind.
const optionalRetry = 5 * time.Second

// An optionalSource watches a kind while the cluster serves it. The controller
// runs throughout, because its other sources cannot all be started twice.
type optionalSource struct {
	cluster cluster.Cluster
	kind    schema.GroupVersionKind
	object  client.Object
	events  handler.EventHandler
	// removed is called when the watch has ended.
	removed func()

	// informer is nil while the kind is missing.
	informer cache.Informer
	stop     context.CancelFunc
}

func (s *optionalSource) String() string { return "optional kind source: " + s.kind.String() }

// Start implements source.Source.
func (s *optionalSource) Start(ctx context.Context, q queue) error {
	server, err := discovery.NewDiscoveryClientForConfigAndClient(s.cluster.GetConfig(), s.cluster.GetHTTPClient())
	if err != nil {
		return err
	}
	go s.follow(ctx, server, q)
	return nil
}

func (s *optionalSource) follow(ctx context.Context, server *discovery.DiscoveryClient, q queue) {
	changed := make(chan struct{}, 1)
	notify := func(group string) {
		if group == s.kind.Group {
			signal(changed)
		}
	}
	for watching := false; ctx.Err() == nil; {
		var err error
		if !watching {
			err = crds.Watch(ctx, s.cluster, notify)
			watching = err == nil
		}
		var retry <-chan time.Time
		if err = errors.Join(err, s.update(ctx, server, q)); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not follow the optional kind", "kind", s.kind.String())
			retry = time.After(optionalRetry)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// update starts or stops the watch to match what the server says now. The
// RESTMapper cannot say, because it never forgets a kind.
func (s *optionalSource) update(ctx context.Context, server *discovery.DiscoveryClient, q queue) error {
	resources, err := server.ServerResourcesForGroupVersionWithContext(ctx, s.kind.GroupVersion().String())
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("discovering %s: %w", s.kind.GroupVersion(), err)
	}
	served := err == nil && slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Kind == s.kind.Kind })

	// Another loop on the same kind may have stopped the informer.
	if s.informer != nil && (!served || s.informer.IsStopped()) {
		s.stop()
		s.informer = nil
		s.removed()
		if !served {
			log.FromContext(ctx).Info("The optional kind is gone; waiting for it")
			return s.cluster.GetCache().RemoveInformer(ctx, s.object)
		}
	}
	if s.informer == nil && served {
		return s.watch(ctx, q)
	}
	return nil
}

func (s *optionalSource) watch(ctx context.Context, q queue) error {
	ctx, stop := context.WithCancel(ctx)
	informer, err := borrowedCache{s.cluster.GetCache()}.GetInformer(ctx, s.object, cache.BlockUntilSynced(false))
	if err == nil {
		err = (&source.Informer{Informer: informer, Handler: s.events}).Start(ctx, q)
	}
	if err != nil {
		stop()
		return fmt.Errorf("watching %s: %w", s.kind.Kind, err)
	}
	s.informer, s.stop = informer, stop
	log.FromContext(ctx).Info("The optional kind is served; watching it")
	return nil
}
