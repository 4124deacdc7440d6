package reconcile

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/tracked"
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
// An event of the loop's own kind wakes it if all predicates pass, or if the
// object is terminating and waits for the loop.
func (l *Loop[T]) Run(ctx context.Context, handler Handler[T], predicates ...predicate.Predicate) error {
	if err := l.register(ctx, handler, predicate.And(predicates...)); err != nil {
		return fmt.Errorf("loop %q: %w", l.name, err)
	}
	return nil
}

func (l *Loop[T]) register(ctx context.Context, handler Handler[T], filter predicate.Predicate) error {
	if err := l.check(handler); err != nil {
		return err
	}
	r := &reconciler[T]{
		Options:   l.options,
		handler:   handler,
		newObject: l.newObject,
		view:      newView[T](),
	}
	if r.Cluster == nil {
		r.Cluster = l.mgr
	}
	var err error
	if r.kind, err = servedKind(r.Cluster, l.newObject()); err != nil {
		if !meta.IsNoMatchError(err) {
			return err
		}
		if !r.Optional {
			return fmt.Errorf("%w, or set Options.Optional", err)
		}
	}
	if r.references, err = checkReferences[T](r.Cluster, r.References); err != nil {
		return err
	}
	if r.tracker, err = tracked.New(r.Cluster); err != nil {
		return err
	}

	ctrl, err := controller.NewUnmanaged(l.name, l.controllerOptions(r))
	if err != nil {
		return err
	}
	for _, src := range r.sources(filter) {
		if err := ctrl.Watch(src); err != nil {
			return err
		}
	}
	runner := &runner{
		managedController: ctrl.(managedController),
		claim:             claim{l.mgr, l.name},
		remote:            l.options.Cluster != nil,
		nextPasses:        r.view.nextPasses,
	}
	if err := runner.add(ctx); err != nil {
		return err
	}
	// A misspelt optional method compiles, so say which ones were found.
	ctrl.GetLogger().Info("Registered loop", "kind", r.kind.GroupKind().String(),
		"deletionHandler", handler.Deletion != nil, "finalizer", handler.FinalizerName)
	return nil
}

// check finds the mistakes that need no cluster to see.
func (l *Loop[T]) check(handler Handler[T]) error {
	name := handler.FinalizerName
	switch {
	case l.mgr == nil:
		return errors.New("the manager is nil")
	case handler.Reconcile == nil:
		return errors.New("the reconciler is nil")
	case l.options.Controller.Reconciler != nil:
		return errors.New("the loop is the controller's reconciler: leave Options.Controller.Reconciler nil")
	case slices.Contains(l.options.Sources, nil):
		return errors.New("an entry of Options.Sources is nil")
	case handler.Finalize == nil && name == "":
		return nil
	case handler.Finalize == nil:
		return fmt.Errorf("finalizer %q has no Finalize func", name)
	case !strings.Contains(name, "/") || len(content.IsLabelKey(name)) > 0:
		return fmt.Errorf(`finalizer name %q is invalid: use a domain, a slash and up to 63 characters, as in "example.com/cleanup"`, name)
	case l.options.Dependents != nil && name == l.options.Dependents.FinalizerName():
		return fmt.Errorf("finalizer name %q is taken by Options.Dependents: choose another", name)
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
	options.SkipNameValidation = new(true) // It never frees a name; see claims.
	if l.options.Cluster != nil {
		options.CacheSyncTimeout = math.MaxInt64
	}
	return options
}

func (r *reconciler[T]) sources(filter predicate.Predicate) []source.Source {
	events := r.events(filter)
	own := Watch[client.Object](r.Cluster.GetCache(), r.newObject(), events)
	if r.Optional {
		own = &optionalSource{cluster: r.Cluster, kind: r.kind, object: r.newObject(), events: events, removed: r.view.reset}
	}
	sources := append([]source.Source{own}, r.Sources...)
	if r.Dependents != nil {
		dependents := r.Dependents.Source(r.kind.GroupKind())
		r.remembering, _ = dependents.(forgetter)
		sources = append(sources, dependents)
	}
	return append(sources, source.Func(r.startReads))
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
		return kind, fmt.Errorf("%w: the cluster does not serve %s %s: install its CustomResourceDefinition", err, kind.GroupVersion(), kind.Kind)
	}
	if err != nil {
		return kind, fmt.Errorf("asking %s about %s: %w", c.GetConfig().Host, kind.Kind, err)
	}
	return kind, nil
}
