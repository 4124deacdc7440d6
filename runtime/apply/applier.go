package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/live"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/server"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/write"
)

//go:generate ../../hack/tool.sh mockgen -typed -write_package_comment=false -write_command_comment=false -write_source_comment=false -package applymock -destination applymock/applymock.go -mock_names Interface=MockApplier . Interface

// Interface is what a handler needs of an [Applier]. Package applymock has a mock of it.
type Interface interface {
	Apply(ctx context.Context, owner client.Object, desired ...client.Object) (Result, error)
	Plan(ctx context.Context, owner client.Object, desired ...client.Object) (Plan, error)
	Delete(ctx context.Context, owner client.Object) (Result, error)
	Get(ctx context.Context, key client.ObjectKey, obj client.Object) error
}

// Options configures an [Applier].
type Options struct {
	// FieldManager names the applier in the cluster: in managedFields, and in its
	// labels and finalizer. It is required, and must not change between releases
	// unless the old name goes into PreviousManagers.
	FieldManager string
	// Namespaces are the only ones that the applier watches and writes to. The default is all.
	Namespaces []string
	// PreviousManagers are field managers whose fields become ours, so that those
	// which we do not set are removed. Use it to move an existing operator over.
	PreviousManagers []string
	// WatchStatus lists kinds whose every status change wakes the owner. For other
	// kinds, only a change of health does.
	WatchStatus []schema.GroupKind
	// Updaters replace server-side apply as the way to update objects of a kind.
	Updaters map[schema.GroupKind]Updater
	// Health replaces the rule that says when objects of a kind are ready.
	Health map[schema.GroupKind]HealthFunc
}

// An Updater brings an existing object up to desired, or returns false to leave
// that to the applier. It is called when desired has changed, and not for drift.
// Both arguments are copies, typed if the object was given to Apply as a Go struct.
type Updater func(ctx context.Context, live, desired client.Object) (handled bool, err error)

// An Applier applies one set of objects for each owner. It is safe for concurrent use.
type Applier struct {
	setName  string
	manager  member.Manager
	previous []member.Manager
	updaters map[schema.GroupKind]Updater
	scheme   *runtime.Scheme
	recorder events.EventRecorder
	timer    prometheus.Observer
	view     *live.View
	writer   *write.Writer
}

// New returns an Applier for c, which is usually a manager. It starts nothing and sends no request.
func New(c cluster.Cluster, opts Options) (*Applier, error) {
	if opts.FieldManager == "" {
		return nil, errors.New("apply: set Options.FieldManager to the name of your operator")
	}
	manager, err := member.NewManager(opts.FieldManager)
	if err != nil {
		return nil, fmt.Errorf("apply: %w", err)
	}
	for _, namespace := range opts.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("apply: %q in Options.Namespaces is not the name of a namespace; leave the list empty for all", namespace)
		}
	}
	clients, err := server.Connect(c.GetConfig(), c.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("apply: %w", err)
	}
	a := &Applier{
		manager: manager, updaters: maps.Clone(opts.Updaters), scheme: c.GetScheme(),
		recorder: c.GetEventRecorder(manager.Slug), timer: passSeconds.WithLabelValues(manager.Name),
	}
	previous := slices.Clone(opts.PreviousManagers)
	for _, name := range previous {
		old, err := member.NewManager(name)
		if err != nil {
			return nil, fmt.Errorf("apply: Options.PreviousManagers: %w", err)
		}
		a.previous = append(a.previous, old)
	}
	a.view = live.New(c, clients, live.Options{
		Manager:     manager,
		Namespaces:  slices.Compact(slices.Sorted(slices.Values(opts.Namespaces))),
		WatchStatus: slices.Clone(opts.WatchStatus),
		Checker:     drift.Checker{Manager: manager.Name, Previous: previous},
		Health:      health.Rules(maps.Clone(opts.Health)),
		Explain:     a.explainWake,
	})
	a.writer = write.New(clients, manager, previous, a.view)
	return a, nil
}

// Set returns an Applier for a second, separate set of each owner. Neither prunes
// the other's objects. It shares a's watches, so it needs no Dependents of its own.
func (a *Applier) Set(name string) *Applier {
	other := *a
	other.setName = member.Slug(name)
	return &other
}

// Apply makes the cluster hold desired, and no other object of the owner's set.
//
// Objects may be typed or unstructured, and are not changed; nil ones are skipped.
// One without a namespace takes the owner's. owner must come from the cluster, and
// gets the resourceVersion, annotation and finalizer of any record that Apply stores on it.
//
// Apply does not wait for an object: the Result says what is not ready, and a watch
// wakes the owner when that changes. The Result is valid after an error too. Nothing
// is pruned unless every object was written, and an empty set that would prune is
// refused with [ErrEmptySet]. Call it once per set in a reconcile.
func (a *Applier) Apply(ctx context.Context, owner client.Object, desired ...client.Object) (Result, error) {
	return a.run(ctx, owner, func(p *pass) error {
		if err := p.checkReconcile(ctx); err != nil {
			return err
		}
		return p.apply(ctx, desired)
	})
}

// Delete empties the owner's set on purpose: it deletes each member, last wave
// first, and releases those that are kept. The Result's condition is true once all are gone.
func (a *Applier) Delete(ctx context.Context, owner client.Object) (Result, error) {
	return a.run(ctx, owner, func(p *pass) error { return p.delete(ctx) })
}

// Get reads an object into obj: from the applier's watch if it is there, and
// otherwise from the server, so NotFound is never the result of a stale cache.
func (a *Applier) Get(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	kind, err := a.kindOf(obj)
	if err != nil {
		return err
	}
	resource, err := a.served(ctx, kind)
	if err != nil {
		return err
	}
	id := object.ID{Group: kind.Group, Kind: kind.Kind, Name: key.Name}
	if resource.Namespaced {
		id.Namespace = key.Namespace
	}
	if cached := a.view.Cached(resource, id); cached != nil {
		return cached.Into(obj)
	}
	switch found, err := a.view.Fetch(ctx, resource, id); {
	case err != nil:
		return err
	case found == nil:
		return apierrors.NewNotFound(resource.GroupResource(), key.Name)
	default:
		return object.Convert(found, obj)
	}
}

// Source returns the watch that wakes owners of one kind. A loop starts it when the
// applier is its Dependents; a plain controller passes it to WatchesRawSource.
func (a *Applier) Source(owner schema.GroupKind) source.Source {
	return live.Source{View: a.view, Owner: owner}
}

// FinalizerName returns the finalizer that the applier gives an owner whose objects
// the garbage collector alone would not remove rightly.
func (a *Applier) FinalizerName() string { return a.manager.Finalizer }
