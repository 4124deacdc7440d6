package discovery

import (
	"context"
	"errors"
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

var crdResource = schema.GroupVersionResource{
	Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
}

// Await calls served once, from another goroutine, when kind is served, unless ctx
// ends first. It returns as soon as it is watching and has asked for the kind once
// more, or with the reason why it cannot watch.
//
// It needs the rights to list and watch CustomResourceDefinitions, and shares one
// watch of those with all others that use the cluster's connection.
func (k *Kinds) Await(ctx context.Context, kind schema.GroupVersionKind, served func()) error {
	ctx, stop := context.WithCancel(ctx)
	m := k.newMonitor(kind)
	if err := m.watch(ctx); err != nil {
		stop()
		return err
	}
	m.await(ctx, stop, served)
	return nil
}

// AwaitOrPoll is [Kinds.Await] for a caller that may lack those rights. It then only polls.
func (k *Kinds) AwaitOrPoll(ctx context.Context, kind schema.GroupVersionKind, served func()) {
	ctx, stop := context.WithCancel(ctx)
	m := k.newMonitor(kind)
	if err := m.watch(ctx); err != nil {
		log.FromContext(ctx).Info("Polling for a missing kind", "kind", kind.String(), "cause", err.Error())
	}
	m.await(ctx, stop, served)
}

// await asks for the kind once, and goes on asking in a goroutine. That calls stop when it ends.
func (m *monitor) await(ctx context.Context, stop context.CancelFunc, served func()) {
	err := m.check(ctx)
	go func() {
		defer stop()
		for !m.served && m.wait(ctx, err != nil) {
			if err = m.check(ctx); err != nil {
				log.FromContext(ctx).V(1).Info("Could not ask for a missing kind", "error", err)
			}
		}
		if ctx.Err() == nil {
			served()
		}
	}()
}

// Follow tells update whether kind is served, at once and whenever that may have
// changed, until ctx ends. It logs and retries failures, also when update fails. It
// needs the same rights as [Kinds.Await], and polls while it lacks them.
func (k *Kinds) Follow(ctx context.Context, kind schema.GroupVersionKind, update func(served bool) error) {
	for m, more := k.newMonitor(kind), true; more; {
		unwatched := m.watch(ctx)
		err := m.check(ctx)
		if err == nil {
			err = update(m.served)
		}
		if err = errors.Join(unwatched, err); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not follow the optional kind", "kind", kind.String())
		}
		more = m.wait(ctx, err != nil)
	}
}

// A monitor says whether a kind is served, and when to ask again. It is for one goroutine.
type monitor struct {
	kinds *Kinds
	kind  schema.GroupVersionKind
	// crds is nil until the definitions are watched. changed is signalled for a definition in the kind's group.
	crds    *metawatch.Watch
	changed chan struct{}

	checked, served bool
	// recheck is the next pause after a recent change, or 0.
	recheck time.Duration
}

func (k *Kinds) newMonitor(kind schema.GroupVersionKind) *monitor {
	return &monitor{kinds: k, kind: kind, changed: make(chan struct{}, 1)}
}

// watch follows the definitions until ctx ends, unless it does so already.
func (m *monitor) watch(ctx context.Context) (err error) {
	if m.crds != nil {
		return nil
	}
	m.crds, err = m.kinds.watches.Watch(ctx, crdResource, "", metawatch.Listener{Changed: m.definitionChanged})
	return err
}

func (m *monitor) definitionChanged(crd metawatch.Change) {
	_, group, _ := strings.Cut(crd.Key.Name, ".")
	if group != m.kind.Group {
		return
	}
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// seemsDefined reports whether a definition has the name that the kind's usually would.
func (m *monitor) seemsDefined() bool {
	if m.crds == nil {
		return false
	}
	plural, _ := meta.UnsafeGuessKindToResource(m.kind)
	return m.crds.State(types.NamespacedName{Name: plural.GroupResource().String()}).Exists()
}

// check asks the server whether the kind is served now.
func (m *monitor) check(ctx context.Context) error {
	resource, err := m.kinds.discover(ctx, m.kind)
	if !m.checked && resource == nil && m.seemsDefined() {
		m.recheck = firstRecheck // The definition may have come just before the watch began.
	}
	m.checked, m.served = true, resource != nil
	return err
}

// wait returns true when another check is due, and false when ctx ends.
func (m *monitor) wait(ctx context.Context, failed bool) bool {
	var due <-chan time.Time
	if pause := m.nextPause(failed); pause > 0 {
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

// nextPause returns 0 if only a changed definition calls for another check.
func (m *monitor) nextPause(failed bool) time.Duration {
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
