package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/action"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// Options configure a controller. The zero value is ready to use.
type Options struct {
	// Apply configures the applier. Its FieldManager is `operator` of codegen.yaml. Unless
	// they are set, MaxRollouts is 10 and DeleteHooks calls the renderer.
	Apply apply.Options
	// Loop configures the loop. Its Dependents must stay nil. Unless it or the manager
	// sets MaxConcurrentReconciles, 16 owners are reconciled at once.
	Loop reconcile.Options
	// Condition is the type of the condition in which the controller reports. The default is Ready.
	// If two operators serve one kind, give each a condition of its own.
	Condition string
}

// UnlimitedRollouts is the value of Options.Apply.MaxRollouts that turns pacing off.
const UnlimitedRollouts = apply.UnlimitedRollouts

const defaultMaxRollouts = 10

// A Controller keeps the dependents of each object of one kind as its renderer says.
// Generated constructors make them. To add to Setup, embed one in a type of your own.
type Controller interface {
	// AddToScheme registers the controller's kind, and all that it owns and reads.
	AddToScheme(scheme *runtime.Scheme) error
	// Setup adds the controller to mgr, whose scheme must have those kinds. The
	// controller works while mgr leads, until ctx or mgr ends.
	Setup(ctx context.Context, mgr manager.Manager) error

	core() *core
	// in returns a copy that works in the given namespaces, or in all.
	in(namespaces []string) Controller
}

// core is the part of a controller that the commands need, which has no type parameter.
type core struct {
	binding.Declaration
	// readable is the declaration, as the inputs of each pass take it.
	readable *inputs.Declaration
	options  Options
	handler  binding.Funcs
	rights   action.Rights
	// namespaces come from the command line. Empty means all.
	namespaces []string
	// rolloutGroup is nil outside a program.
	rolloutGroup *pass.RolloutGroup
	// err is a mistake in the constructor's arguments.
	err error
}

type controller[S any, T binding.Object[S]] struct{ shared core }

// NewController is for generated code. It returns the controller of the kind whose Go type
// is S. Setup and the commands of [Main] report any mistake in its arguments.
func NewController[S any, T binding.Object[S]](
	d binding.Declaration, options Options, handler binding.Handler[T],
) Controller {
	return &controller[S, T]{shared: core{
		Declaration: d,
		readable:    d.ForInputs(),
		options:     options,
		handler:     handler.Funcs,
		rights: action.Rights{
			Owner:         d.For.GVK.GroupKind(),
			Patches:       binding.GroupKinds(d.Patches),
			StatusPatches: binding.GroupKinds(d.StatusPatches),
			Deletes:       binding.GroupKinds(d.Deletes),
		},
		err: errors.Join(handler.Err, options.check(d)),
	}}
}

func (o Options) check(d binding.Declaration) error {
	switch manager := o.Apply.FieldManager; {
	case manager != "" && manager != d.Operator:
		return fmt.Errorf("the field manager is %q, by `operator` in codegen.yaml: "+
			"leave Options.Apply.FieldManager empty", d.Operator)
	case o.Loop.Dependents != nil:
		return errors.New("the controller has an applier of its own: leave Options.Loop.Dependents nil")
	case o.Condition != "" && len(validation.IsQualifiedName(o.Condition)) > 0:
		return fmt.Errorf("Options.Condition is %q: write it like BackupsReady or example.com/Backups", o.Condition)
	}
	return nil
}

func (c *controller[S, T]) core() *core { return &c.shared }

func (c *controller[S, T]) AddToScheme(scheme *runtime.Scheme) error {
	return c.shared.AddToScheme(scheme)
}

func (c *controller[S, T]) Setup(ctx context.Context, mgr manager.Manager) error {
	if err := c.setup(ctx, mgr); err != nil {
		return c.shared.wrap(err)
	}
	return nil
}

func (c *controller[S, T]) setup(ctx context.Context, mgr manager.Manager) error {
	if c.shared.err != nil {
		return c.shared.err
	}
	if mgr == nil {
		return errors.New("the manager is nil")
	}
	target := c.shared.clusterOr(mgr)
	for _, kind := range c.shared.Typed() {
		if !target.GetScheme().Recognizes(kind.GVK) {
			return fmt.Errorf("%s is not in the manager's scheme as %s: call the controller's AddToScheme",
				kind.GVK.GroupKind(), kind.GVK.Version)
		}
	}
	r := &reconciler{core: &c.shared, ledger: action.NewLedger()}
	applier, dependentsOf, err := c.shared.newApplier(target, pass.Declaration{External: r})
	if err != nil {
		return err
	}
	r.applier = applier
	if err := r.addWebhooks(mgr, dependentsOf); err != nil {
		return err
	}
	options, defaults := c.shared.options.Loop, mgr.GetControllerOptions()
	options.Dependents = r
	options.Controller.MaxConcurrentReconciles = c.shared.workers(
		defaults.GroupKindConcurrency[c.shared.For.GVK.GroupKind().String()], defaults.MaxConcurrentReconciles)
	var predicates []predicate.Predicate
	if r.handler.Actions != nil {
		r.ledger.Join(ctx)
		predicates = append(predicates, followNotes(r.ledger))
	}
	return reconcile.NewLoop[S, T](c.shared.Name, mgr, options).Run(ctx, loopHandler[T](r), predicates...)
}

func loopHandler[T client.Object](r *reconciler) reconcile.Handler[T] {
	handler := reconcile.Handler[T]{
		Reconcile: func(ctx context.Context, owner T) (reconcile.Result, error) { return r.reconcile(ctx, owner) },
	}
	if r.handler.Finalize != nil {
		handler.FinalizerName = r.handler.FinalizerName
		handler.Finalize = func(ctx context.Context, owner T) error { return r.finalize(ctx, owner) }
	}
	return handler
}

func (c *core) wrap(err error) error { return fmt.Errorf("controller for %s: %w", c.For.GVK.Kind, err) }

// defaultWorkers is more than a loop's single worker, since a renderer has no side effects and a
// pass mostly waits for the server.
const defaultWorkers = 16

// workers returns how many owners are rendered at once: what the options say, or else the first
// of fallbacks that is set.
func (c *core) workers(fallbacks ...int) int {
	return max(1, cmp.Or(c.options.Loop.Controller.MaxConcurrentReconciles, cmp.Or(fallbacks...), defaultWorkers))
}

func (c *core) clusterOr(fallback cluster.Cluster) cluster.Cluster {
	if c.options.Loop.Cluster != nil {
		return c.options.Loop.Cluster
	}
	return fallback
}

func (c *core) newApplier(
	target cluster.Cluster, declared pass.Declaration,
) (_ *apply.Applier, dependentsOf func(owner client.Object) inputs.Dependents, _ error) {
	for _, kind := range c.Owns {
		declared.Owns = append(declared.Owns, kind.GVK)
	}
	declared.RolloutGroup = c.rolloutGroup
	declared.DeletesPods = slices.Contains(c.rights.Deletes, schema.GroupKind{Kind: "Pod"})
	if declared.External == nil { // A plan too must know which owners have resources outside the cluster.
		declared.External = &reconciler{core: c}
	}
	options := c.options.Apply
	options.FieldManager, options.MaxRollouts = c.Operator, c.maxRollouts()
	if options.DeleteHooks == nil {
		options.DeleteHooks, declared.RendersDeleteHooks = c.deleteHooks, true
	}
	options.Namespaces = c.dependentNamespaces()
	return apply.NewDeclared(target, options, declared)
}

// dependentNamespaces returns the namespaces of the options, or else of the command line. It is empty for all.
func (c *core) dependentNamespaces() []string {
	if len(c.options.Apply.Namespaces) > 0 {
		return c.options.Apply.Namespaces
	}
	return c.namespaces
}

// maxRollouts returns the applier's limit. A controller that owns no workload has nothing to pace.
func (c *core) maxRollouts() int {
	limit := cmp.Or(c.options.Apply.MaxRollouts, defaultMaxRollouts)
	if limit > 0 && len(c.workloads()) == 0 {
		return UnlimitedRollouts
	}
	return limit
}

// rolloutGroupAmong returns the group of the first of others that has the same cluster and limit, or a new group.
func (c *core) rolloutGroupAmong(others []Controller) *pass.RolloutGroup {
	for _, controller := range others {
		other := controller.core()
		inManagersCluster := c.options.Loop.Cluster == nil && other.options.Loop.Cluster == nil
		if inManagersCluster && other.maxRollouts() == c.maxRollouts() {
			return other.rolloutGroup
		}
	}
	return &pass.RolloutGroup{}
}

// deleteHooks renders a terminating owner. The applier picks the hooks out.
func (c *core) deleteHooks(ctx context.Context, owner client.Object) ([]client.Object, error) {
	objects, err := c.render(ctx, owner)
	if isNoDependents(err) {
		return nil, nil
	}
	return objects, err
}

// render returns the owner's dependents, none of them nil, or else an error.
func (c *core) render(ctx context.Context, owner client.Object) (objects []client.Object, err error) {
	err = recovering(ctx, "the renderer", func() error {
		objects, err = c.handler.Render(ctx, owner, c.reader(ctx))
		return err
	})
	if err != nil {
		return nil, err
	}
	return objects, c.checkOwned(objects)
}

// reader returns a reader of the inputs of the pass that ctx belongs to.
func (c *core) reader(ctx context.Context) binding.Reader {
	in := pass.From(ctx).Inputs
	in.Declare(c.readable)
	return func() (*inputs.Inputs, error) { return in, nil }
}
