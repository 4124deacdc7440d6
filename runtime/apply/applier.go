package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/engine"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/inventory"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

//go:generate ../../hack/tool.sh mockgen -typed -write_package_comment=false -write_command_comment=false -write_source_comment=false -package applymock -destination applymock/applymock.go -mock_names Interface=MockApplier . Interface

// Interface is what a handler needs of an [Applier]. Package applymock has a mock of it.
type Interface interface {
	Apply(ctx context.Context, owner client.Object, desired ...client.Object) (Result, error)
	Plan(ctx context.Context, owner client.Object, desired ...client.Object) (Plan, error)
	Delete(ctx context.Context, owner client.Object) (Result, error)
	Get(ctx context.Context, key client.ObjectKey, obj client.Object) error
}

// An Applier applies one set of objects for each owner. It is safe for concurrent use.
type Applier struct {
	engine *engine.Engine
	// finalizers are the field manager's, and then the previous managers'.
	finalizers []string
	setName    string
}

// New returns an Applier for c, which is usually a manager. It starts nothing and sends no
// request. If the client of c is set up for dry runs, the applier makes only dry runs too.
func New(c cluster.Cluster, opts Options) (*Applier, error) {
	a, _, err := NewDeclared(c, opts, pass.Declaration{})
	return a, err
}

// NewDeclared is [New] for package operator, which knows more in advance. It also returns the view
// that a renderer gets of an owner's dependents. Programs have no use for it.
func NewDeclared(
	c cluster.Cluster, opts Options, declared pass.Declaration,
) (_ *Applier, dependentsOf func(owner client.Object) inputs.Dependents, _ error) {
	config, err := opts.config()
	if err != nil {
		return nil, nil, fmt.Errorf("apply: %w", err)
	}
	config.Declared, config.ListOnce = declared.Owns, declared.PlansOnly
	config.DeleteHooksInSet = declared.RendersDeleteHooks
	config.External, config.RolloutGroup = declared.External, declared.RolloutGroup
	config.Pacing.DeletesPods = declared.DeletesPods
	a := &Applier{finalizers: []string{config.Manager.Finalizer}}
	for _, previous := range config.Previous {
		if !slices.Contains(a.finalizers, previous.Finalizer) {
			a.finalizers = append(a.finalizers, previous.Finalizer)
		}
	}
	if a.engine, err = engine.New(c, config); err != nil {
		return nil, nil, fmt.Errorf("apply: %w", err)
	}
	return a, a.engine.Dependents, nil
}

// Set returns an Applier for a second, separate set of each owner. Neither prunes
// the other's objects. It shares a's watches, so it needs no Dependents of its own.
// Sets do not nest, and the default set has the empty name.
func (a *Applier) Set(name string) *Applier {
	other := *a
	other.setName = ownership.Slug(name)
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
// is pruned unless every object was written and the server has owner as it was read.
// A set that applies nothing and would prune is refused with [ErrEmptySet]. Call it
// once per set in a reconcile.
func (a *Applier) Apply(ctx context.Context, owner client.Object, desired ...client.Object) (Result, error) {
	result := a.run(ctx, owner, engine.Write, func(pass *engine.Pass) error { return pass.Apply(ctx, desired) })
	return result, result.Err
}

// Plan says what Apply would do with the same arguments. It takes the same
// decisions and has the server check them in dry runs, so it needs the same rights.
// It writes nothing and calls no [Updater]. Like a pass, it ends at the first wave
// that has to be waited for.
func (a *Applier) Plan(ctx context.Context, owner client.Object, desired ...client.Object) (Plan, error) {
	result := a.run(ctx, owner, engine.DryRun, func(pass *engine.Pass) error { return pass.Apply(ctx, desired) })
	return Plan(result), result.Err
}

// Delete empties the owner's set on purpose: it deletes each member, last wave
// first, and releases those that are kept. The Result's condition is true once all are gone.
func (a *Applier) Delete(ctx context.Context, owner client.Object) (Result, error) {
	result := a.run(ctx, owner, engine.Write, func(pass *engine.Pass) error { return pass.Delete(ctx) })
	return result, result.Err
}

// Protect stands in for Apply when the owner's objects cannot be worked out, as when an input is missing. It makes
// the owner's deletion safe meanwhile: it removes the owner reference from each dependent that somebody has marked
// keep, and restores the owner's record and finalizer. It sends no request if those are in order.
func (a *Applier) Protect(ctx context.Context, owner client.Object) error {
	return a.run(ctx, owner, engine.Write, func(pass *engine.Pass) error { return pass.Protect(ctx) }).Err
}

// Teardown removes every set of an owner that is terminating or gone, last wave
// first, between its PreDelete and PostDelete hooks. It releases instead of deleting, and runs
// no hook, if the owner was deleted with --cascade=orphan. When it is not done, the
// applier's Source wakes the owner.
//
// A loop calls it when the applier is its Dependents. A plain controller calls it
// for an owner that has [Applier.FinalizerName], and removes that when it is done.
func (a *Applier) Teardown(ctx context.Context, owner client.Object) (done bool, err error) {
	named := a.engine.NamedSets(owner)
	external := a.engine.ExternalOf(owner)
	if (len(named) > 0 || external != nil) && a.engine.HasDeleteHooks() {
		if done, err := a.Set("").tearDown(ctx, owner, engine.PreDeleteHooks); !done {
			return false, err
		}
	}
	if external != nil && owner.GetDeletionTimestamp() != nil {
		if done, err := a.Set("").removeExternal(ctx, owner, external); !done {
			return false, err
		}
	}
	var errs []error
	extent := engine.Whole
	for _, name := range named {
		if done, err := a.Set(name).tearDown(ctx, owner, engine.Whole); !done {
			extent, errs = engine.Members, append(errs, err)
		}
	}
	done, err = a.Set("").tearDown(ctx, owner, extent)
	return done && extent == engine.Whole, terminal.Join(append(errs, err)...)
}

func (a *Applier) removeExternal(
	ctx context.Context, owner client.Object, external pass.External,
) (done bool, err error) {
	p, err := a.engine.Begin(ctx, owner, a.setName, engine.Write)
	if err != nil {
		return false, err
	}
	cascades, present, err := p.Cascades(ctx)
	p.End()
	switch {
	case !present:
		return err == nil, err
	case cascades:
		return external.Remove(ctx, owner)
	}
	external.Leave(ctx, owner)
	return true, nil
}

func (a *Applier) tearDown(ctx context.Context, owner client.Object, extent engine.Extent) (done bool, err error) {
	err = a.run(ctx, owner, engine.Write, func(pass *engine.Pass) error {
		defer func() { done = pass.Emptied() }()
		return pass.TearDown(ctx, extent)
	}).Err
	if errors.Is(err, inventory.ErrReplaced) { // The set is now its successor's.
		return true, nil
	}
	return done && err == nil, err
}

// run does work in a new pass, and reports on it.
func (a *Applier) run(
	ctx context.Context, owner client.Object, mode engine.Mode, work func(*engine.Pass) error,
) Result {
	pass, err := a.engine.Begin(ctx, owner, a.setName, mode)
	if err != nil {
		return Result{Err: err}
	}
	defer pass.End()

	err = work(pass)
	result, troubled := newResult(owner.GetGeneration(), pass, err)
	result.Paused, result.Rollout, result.RolloutInput = pass.Paused, Rollout(pass.Rollout), ID(pass.RolloutInput)
	pass.Report(ctx)
	switch {
	case pass.Unclear != nil:
		pass.Warn(ctx, ReasonPaused, pass.Unclear.Error())
	case !troubled:
		pass.Warn(ctx, "", "")
	case !inventory.IsOutdated(result.Err):
		reason, message := result.verdict()
		pass.Warn(ctx, reason, message)
	}
	return result
}

// Get reads an object into obj: from the applier's watch if it is there, and
// otherwise from the server, so NotFound is never the result of a stale cache.
func (a *Applier) Get(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	return a.engine.Get(ctx, key, obj)
}

// FinalizerName returns the finalizer that the applier gives an owner whose objects
// the garbage collector alone would not remove rightly.
func (a *Applier) FinalizerName() string { return a.finalizers[0] }

// Source returns the watch that wakes owners of one kind. A loop starts it when the
// applier is its Dependents; a plain controller passes it to WatchesRawSource.
func (a *Applier) Source(owner schema.GroupKind) source.Source { return ownerSource{a, owner} }

type ownerSource struct {
	applier *Applier
	kind    schema.GroupKind
}

func (s ownerSource) String() string { return "the dependents of each " + s.kind.Kind }

func (s ownerSource) forget(owner types.NamespacedName) {
	id := object.ID{Group: s.kind.Group, Kind: s.kind.Kind, Namespace: owner.Namespace, Name: owner.Name}
	s.applier.engine.Forget(id)
}

func (s ownerSource) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	a := s.applier
	if scope := pass.From(ctx); scope.Registry != nil {
		registered := pass.Applier{
			Finalizers: a.finalizers, Teardown: a.Teardown, Forget: s.forget, Reconciled: a.engine.Reconciled,
		}
		if scope.IsIn(a.engine.Cluster()) {
			registered.Dependents = a.engine.Dependents
		}
		scope.Registry.Register(registered)
	}
	a.engine.Follow(ctx, &tracker.Loop{Kind: s.kind, Queue: queue, Log: log.FromContext(ctx)})
	return nil
}
