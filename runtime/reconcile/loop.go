package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/primary"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/sharing"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/workers"
)

// A Loop reconciles the objects of one kind.
type Loop[T client.Object] struct {
	name      string
	mgr       manager.Manager
	options   Options
	newObject func() T
}

// NewLoop returns a loop for the kind whose Go type is S. The name shows in logs
// and metrics, and no two running loops of a manager may share it.
func NewLoop[S any, T interface {
	*S
	client.Object
}](name string, mgr manager.Manager, options Options) *Loop[T] {
	return &Loop[T]{name: name, mgr: mgr, options: options, newObject: func() T { return new(S) }}
}

// Run adds the loop to its manager, started or not, and returns. The loop works
// while the manager leads, until ctx or the manager ends. After that it may be
// run again.
//
// An event of the loop's own kind wakes it if all predicates pass. They cannot hide
// that an object is terminating, or has lost a finalizer or record of the loop's.
func (l *Loop[T]) Run(ctx context.Context, handler Handler[T], predicates ...predicate.Predicate) error {
	if err := l.register(ctx, handler, predicate.And(predicates...)); err != nil {
		return fmt.Errorf("loop %q: %w", l.name, err)
	}
	return nil
}

func (l *Loop[T]) register(ctx context.Context, handler Handler[T], filter predicate.Predicate) error {
	r, err := l.newReconciler(handler, filter)
	if err != nil {
		return err
	}
	options := l.controllerOptions(r)
	r.workers = workers.NewPool(options.MaxConcurrentReconciles)
	ctrl, err := controller.NewUnmanaged(l.name, options)
	if err != nil {
		return err
	}
	for _, src := range r.sources(ctrl) {
		if err := ctrl.Watch(src); err != nil {
			return err
		}
	}
	runner := &runner{
		Controller: ctrl, name: loopName{l.mgr, l.name}, remote: l.options.Cluster != nil,
		nextPasses: r.store.nextPasses, workers: r.workers,
	}
	sourceScope := &pass.Scope{Cluster: r.Cluster, Registry: r.finalizers}
	if err := runner.add(pass.With(ctx, sourceScope), r.sharing.Join); err != nil {
		return err
	}
	// A misspelt optional method compiles, so say which ones were found.
	ctrl.GetLogger().Info("Registered loop", "kind", r.kind.GroupKind().String(),
		"deletionHandler", handler.Deletion != nil, "finalizer", handler.FinalizerName)
	return nil
}

func (l *Loop[T]) newReconciler(handler Handler[T], filter predicate.Predicate) (*reconciler[T], error) {
	r := &reconciler[T]{
		Options:    l.options,
		handler:    handler,
		filter:     filter,
		newObject:  l.newObject,
		store:      newStore[T](),
		finalizers: newFinalizers(handler.FinalizerName, l.options),
	}
	err := cmp.Or(l.check(handler), r.finalizers.check(handler.Finalize != nil))
	if err != nil {
		return nil, err
	}
	if r.Cluster == nil {
		r.Cluster = l.mgr
	}
	r.kind, err = servedKind(r.Cluster, l.newObject())
	switch {
	case meta.IsNoMatchError(err) && !r.Optional:
		return nil, fmt.Errorf("%w, or set Options.Optional", err)
	case err != nil && !meta.IsNoMatchError(err):
		return nil, err
	}
	if r.references, err = checkReferences[T](r.Cluster, r.References); err != nil {
		return nil, err
	}
	r.sharing = &sharing.Loop{
		Group: sharing.Group{Cache: r.Cluster.GetCache(), Kind: r.kind},
		Name:  l.name, Manages: r.manages, MayApply: r.mayApply, Wake: r.wake,
	}
	r.inputs, err = inputs.NewWatcher(r.Cluster)
	return r, err
}

// check finds the mistakes that need no cluster to see.
func (l *Loop[T]) check(handler Handler[T]) error {
	switch {
	case l.mgr == nil:
		return errors.New("the manager is nil")
	case handler.err != nil:
		return handler.err
	case handler.Reconcile == nil:
		return errors.New("the reconciler is nil")
	case l.options.Controller.Reconciler != nil:
		return errors.New("the loop is the controller's reconciler: leave Options.Controller.Reconciler nil")
	case slices.Contains(l.options.Sources, nil):
		return errors.New("an entry of Options.Sources is nil")
	}
	return nil
}

func (l *Loop[T]) controllerOptions(r *reconciler[T]) controller.Options {
	options, defaults := l.options.Controller, l.mgr.GetControllerOptions()
	if options.MaxConcurrentReconciles <= 0 {
		options.MaxConcurrentReconciles = defaults.GroupKindConcurrency[r.kind.GroupKind().String()]
	}
	options.DefaultFromConfig(defaults)
	options.Reconciler = r
	options.SkipNameValidation = new(true) // It never frees a name; see runningLoops.
	if l.options.Cluster != nil {
		options.CacheSyncTimeout = math.MaxInt64
	}
	return options
}

func (r *reconciler[T]) sources(ctrl controller.Controller) []source.Source {
	own := &primary.Source[T]{
		Cluster: r.Cluster, Kind: r.kind, NewObject: r.newObject, Events: r.events(), Store: r.store,
	}
	// wakeUps is the source of the passes that the loop asks for itself, those for changed inputs among them.
	wakeUps := source.Func(func(ctx context.Context, q queue) error {
		r.queue.Store(&q)
		r.inputs.Start(ctx, r.wake)
		if declared, ok := r.Dependents.(pass.Reader); ok {
			declared.InputsStarted(r.inputs)
		}
		r.workers.Start(ctx, q, ctrl)
		return nil
	})
	sources := []source.Source{own, wakeUps}
	if r.Optional {
		sources[0] = &primary.Optional[T]{Source: own}
	}
	if r.Dependents != nil {
		sources = append(sources, r.Dependents.Source(r.kind.GroupKind()))
	}
	for _, reference := range r.references {
		sources = append(sources, reference.source(r.Cluster))
	}
	return append(sources, r.Sources...)
}

// servedKind returns the kind of obj, and an error unless the cluster serves it. The
// kind is also valid with an error that satisfies meta.IsNoMatchError.
func servedKind(c cluster.Cluster, obj client.Object) (schema.GroupVersionKind, error) {
	kind, err := apiutil.GVKForObject(obj, c.GetScheme())
	if runtime.IsNotRegisteredError(err) {
		return kind, fmt.Errorf("%T is not in the cluster's scheme: call its package's AddToScheme: %w", obj, err)
	}
	if err != nil {
		return kind, err
	}
	_, err = c.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return kind, fmt.Errorf("%w: the cluster does not serve %s %s: install its CustomResourceDefinition",
			err, kind.GroupVersion(), kind.Kind)
	}
	if err != nil {
		return kind, fmt.Errorf("asking %s about %s: %w", c.GetConfig().Host, kind.Kind, err)
	}
	return kind, nil
}
