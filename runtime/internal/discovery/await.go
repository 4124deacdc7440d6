package discovery

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

const (
	// pollInterval is how often a missing kind is asked for. One that arrives by an
	// APIService or an upgrade of the cluster changes no CustomResourceDefinition.
	pollInterval = 45 * time.Second
	// RetryInterval is the pause after a failure.
	RetryInterval = 5 * time.Second
	// Discovery lags a definition, and sends no event when it catches up. So after a change
	// it is asked at once, and again after pauses that double from the first to the last.
	firstRecheck, lastRecheck = 200 * time.Millisecond, 6400 * time.Millisecond
)

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// Await calls served once, from another goroutine, when kind is served, unless ctx
// ends first. It returns as soon as it is watching and has asked for the kind once
// more, or with the reason why it cannot watch.
func (k *Kinds) Await(ctx context.Context, kind schema.GroupVersionKind, served func()) error {
	ctx, stop := context.WithCancel(ctx)
	monitor, err := k.Monitor(ctx, kind)
	if err != nil {
		stop()
		return err
	}
	resource, err := monitor.Check(ctx)
	go func() {
		defer stop()
		for resource == nil && monitor.Wait(ctx, err) {
			if resource, err = monitor.Check(ctx); err != nil {
				log.FromContext(ctx).V(1).Info("Could not ask for a missing kind", "error", err)
			}
		}
		if ctx.Err() == nil {
			served()
		}
	}()
	return nil
}

// A Monitor says whether a kind is served, and when to ask again. It is for one goroutine.
type Monitor struct {
	kinds   *Kinds
	kind    schema.GroupVersionKind
	crds    *metawatch.Watch
	changed chan struct{}

	checked, served bool
	// recheck is the next pause after a recent change, or 0.
	recheck time.Duration
}

// Monitor watches the CustomResourceDefinitions of kind's group until ctx ends. It
// needs the rights to list and watch them, and shares one watch with all others of the cluster.
func (k *Kinds) Monitor(ctx context.Context, kind schema.GroupVersionKind) (*Monitor, error) {
	changed := make(chan struct{}, 1)
	crds, err := k.watches.Watch(ctx, crdResource, "", func(crd types.NamespacedName) {
		if _, group, _ := strings.Cut(crd.Name, "."); group == kind.Group {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return &Monitor{kinds: k, kind: kind, crds: crds, changed: changed}, nil
}

// Check asks the server where the kind is served now. It returns nil if it is not.
func (m *Monitor) Check(ctx context.Context) (*Resource, error) {
	resource, err := m.kinds.discover(ctx, m.kind)
	if !m.checked && resource == nil && m.seemsDefined() {
		m.recheck = firstRecheck // The definition may have come just before the watch began.
	}
	m.checked, m.served = true, resource != nil
	return resource, err
}

// seemsDefined reports whether a definition has the name that the kind's usually would.
func (m *Monitor) seemsDefined() bool {
	plural, _ := meta.UnsafeGuessKindToResource(m.kind)
	version, _ := m.crds.Version(types.NamespacedName{Name: plural.GroupResource().String()})
	return version != ""
}

// Wait returns true when another Check is due, and false when ctx ends. failure is
// that of the last Check, or of what the caller did about its answer.
func (m *Monitor) Wait(ctx context.Context, failure error) bool {
	var due <-chan time.Time
	if pause := m.nextPause(failure != nil); pause > 0 {
		due = time.After(pause)
	}
	select {
	case <-m.changed:
		m.recheck = firstRecheck
	case <-due:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// nextPause returns 0 if only a changed definition calls for another Check.
func (m *Monitor) nextPause(failed bool) time.Duration {
	switch pause := m.recheck; {
	case pause > 0 && pause <= lastRecheck:
		m.recheck *= 2
		return pause
	case failed:
		return RetryInterval
	case !m.served:
		return pollInterval
	}
	return 0
}
