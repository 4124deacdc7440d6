// Package engine runs passes. A pass builds the desired set, observes the cluster, and then
// goes through the objects in waves, alternately deciding on a step and executing it. A
// plan is the same pass on a copy of the set's memory, with an executor that makes dry runs.
package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/apiserver"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/dryrun"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

// An Updater updates an object in place of a server-side apply, or returns false.
type Updater func(ctx context.Context, live, desired client.Object) (handled bool, err error)

// Config is what an Engine is made from. The engine keeps its maps and slices.
type Config struct {
	Manager  ownership.Manager
	Previous []ownership.Manager
	// Namespaces are the only ones that are read and written. Empty means all.
	Namespaces  []string
	WatchStatus []schema.GroupKind
	Updaters    map[schema.GroupKind]Updater
	Health      health.Rules
	// DeleteHooks returns objects that include a teardown's hooks. DeleteHooksInSet says
	// that Apply is given them too, so a set that has none need not hold its owner.
	DeleteHooks      func(ctx context.Context, owner client.Object) ([]client.Object, error)
	DeleteHooksInSet bool
	Pacing           decide.Pacing
	// RolloutGroup may be nil.
	RolloutGroup *pass.RolloutGroup
	// Declared are kinds that are watched from the start, and searched for leftovers even with no record.
	Declared []schema.GroupVersionKind
	// External may be nil.
	External pass.External
	// ListOnce says to answer every pass from one list of each kind.
	ListOnce bool
}

// An Engine runs the passes of one field manager. It is safe for concurrent use.
type Engine struct {
	config   Config
	builder  desired.Builder
	checker  drift.Checker
	tracker  *tracker.Tracker
	reporter *report.Reporter
	kinds    kinds
	rollouts *rolloutGroup
	// unlistable marks each kind in [decide.PacedKinds] that the applier has no right to.
	unlistable [len(decide.PacedKinds)]atomic.Bool
	// owners reaches the owners' cluster, and target the dependents' cluster.
	owners *apiserver.Client
	target *target.Cluster
	// server reads inputs outside a loop.
	server *inputs.Server

	// client is the manager's, which may have been set up for dry runs. modeOfClient is nil until that is known.
	client       client.Client
	modeOfClient atomic.Pointer[Mode]
}

// New returns an Engine for c. It starts nothing and sends no request.
func New(c cluster.Cluster, config Config) (*Engine, error) {
	server, err := apiserver.Connect(c)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		config: config, owners: server, client: c.GetClient(),
		builder: desired.Builder{
			Scheme: c.GetScheme(), Namespaces: config.Namespaces, Updated: sets.KeySet(config.Updaters),
		},
		checker:  drift.Checker{Manager: config.Manager.Name},
		reporter: report.New(config.Manager.Name, c.GetEventRecorder(config.Manager.Slug)),
		kinds:    newKinds(server.Kinds, config),
		server:   inputs.NewServer(c, server.Kinds, inputs.ServerOptions{}),
	}
	for _, previous := range config.Previous {
		e.checker.Previous = append(e.checker.Previous, previous.Name)
	}
	e.tracker = tracker.New(tracker.Options{
		Manager: config.Manager, Checker: &e.checker, Health: config.Health, WatchStatus: config.WatchStatus,
		Report: e.reporter.Wake,
	})
	watched := target.Options{Manager: config.Manager, Namespaces: config.Namespaces, ListOnce: config.ListOnce}
	e.target = target.New(server, watched, watchObserver{e})
	e.rollouts = joinRolloutGroup(e, config.RolloutGroup)
	return e, nil
}

// Follow watches the dependents and wakes their owners through loop, until ctx ends.
func (e *Engine) Follow(ctx context.Context, loop *tracker.Loop) {
	e.tracker.Join(ctx, loop, e.target.WatchUntil)
	e.target.Kinds.Preload(ctx, e.config.Declared)
	declared, err := e.kinds.declaredResources(ctx)
	if err != nil {
		loop.Log.Info("Leaving it to the first pass to start the watches", "error", err)
	}
	for _, of := range declared {
		e.target.Watch(of)
	}
}

// Cluster returns the cluster that holds the owners and their dependents.
func (e *Engine) Cluster() cluster.Cluster { return e.server.Cluster() }

// Forget drops all that is remembered for an owner that is gone.
func (e *Engine) Forget(owner object.ID) {
	e.tracker.Forget(owner)
	if e.config.Pacing.Limit > 0 {
		e.rollouts.Forget(owner)
	}
}

// NamedSets returns the names of the sets that owner may have beside the default one.
func (e *Engine) NamedSets(owner client.Object) []string {
	names := e.config.Manager.RecordedSets(owner)
	for _, previous := range e.config.Previous {
		names = append(names, previous.RecordedSets(owner)...)
	}
	// A record may have been erased, and still be remembered.
	if identity, err := e.identify(owner); err == nil {
		names = append(names, e.tracker.NamedSets(identity.ID)...)
	}
	return sets.List(sets.New(names...).Delete(""))
}

func (e *Engine) identify(owner client.Object) (ownership.Owner, error) {
	if object.IsNil(owner) {
		return ownership.Owner{}, errors.New("the owner is nil")
	}
	kind, err := e.builder.KindOf(owner)
	if err != nil {
		return ownership.Owner{}, err
	}
	id := object.ID{Group: kind.Group, Kind: kind.Kind, Namespace: owner.GetNamespace(), Name: owner.GetName()}
	if owner.GetUID() == "" || owner.GetResourceVersion() == "" {
		return ownership.Owner{}, fmt.Errorf("the owner %s has no UID or resourceVersion: read it from the cluster", id)
	}
	return ownership.Owner{ID: id, APIVersion: kind.GroupVersion().String(), UID: owner.GetUID()}, nil
}

// clientMode returns DryRun if the manager's client makes dry runs, which the applier then must too.
func (e *Engine) clientMode(ctx context.Context, owner ownership.Owner) (Mode, error) {
	if known := e.modeOfClient.Load(); known != nil {
		return *known, nil
	}
	enabled, err := dryrun.Enabled(ctx, e.client, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
	if err != nil {
		return Write, err
	}
	mode := Write
	if enabled {
		mode = DryRun
	}
	e.modeOfClient.Store(&mode)
	return mode, nil
}

// Get reads an object into obj: from a watch if it is there, and otherwise from the server.
func (e *Engine) Get(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	kind, err := e.builder.KindOf(obj)
	if err != nil {
		return err
	}
	served, err := e.target.Served(ctx, kind)
	if err != nil {
		return err
	}
	if !served.Namespaced {
		key.Namespace = ""
	}
	if cached := e.target.Cached(served, key); cached != nil {
		return cached.Into(obj)
	}
	switch found, err := e.target.Fetch(ctx, served, key); {
	case err != nil:
		return err
	case found == nil:
		return apierrors.NewNotFound(served.GroupResource(), key.Name)
	default:
		return convert.Into(found, obj)
	}
}
