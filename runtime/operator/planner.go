package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/action"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/report"
)

// A planner finds what one controller would do, from lists that it makes once.
type planner struct {
	*core
	applier      *apply.Applier
	dependentsOf func(owner client.Object) inputs.Dependents
	// lists answers every read from one list of each kind.
	lists  *inputs.Server
	first  sync.Once
	ledger *action.Ledger
}

func newPlanner(c *core, target cluster.Cluster) (p *planner, err error) {
	p = &planner{core: c}
	p.applier, p.dependentsOf, err = c.newApplier(target, pass.Declaration{PlansOnly: true})
	if err != nil {
		return nil, err
	}
	p.lists, err = inputs.Connect(target, inputs.ServerOptions{Namespaces: c.namespaces, ListOnce: true})
	return p, err
}

// plan returns the plans of the controller's owners, by namespace and name. Each is made as if no
// other owner were about to take a place among the rollouts.
func (p *planner) plan(ctx context.Context, progress *progress) ([]report.Owner, error) {
	owners, err := p.lists.Inputs("", nil).FindAll(ctx, p.For.GVK, inputs.Query{})
	switch {
	case meta.IsNoMatchError(err) && p.options.Loop.Optional:
		return nil, nil
	case meta.IsNoMatchError(err):
		return nil, fmt.Errorf("%w: install the CustomResourceDefinition of %s", err, p.For.GVK.Kind)
	case err != nil:
		return nil, err
	}
	p.ledger = p.ledgerOf(owners)
	plans := make([]report.Owner, len(owners))
	var workers errgroup.Group
	workers.SetLimit(p.workers())
	for i, owner := range owners {
		workers.Go(func() error {
			if ctx.Err() == nil {
				plans[i] = p.planOwner(ctx, owner)
				progress.advance(len(owners))
			}
			return context.Cause(ctx)
		})
	}
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(plans, func(plan report.Owner) bool { return plan.State == "" }), nil
}

// planOwner returns the zero value for an owner that the loop does not manage.
func (p *planner) planOwner(ctx context.Context, listed *inputs.Object) report.Owner {
	id, owner := idOf(p.For.GVK, listed.Key), p.For.New()
	if err := listed.Into(owner); err != nil {
		return report.Unplanned(id, report.Failed, "decoding it: "+err.Error())
	}
	if manages := p.options.Loop.Manages; manages != nil && !manages(owner) {
		return report.Owner{}
	}
	ctx = pass.With(ctx, &pass.Scope{
		Cluster: p.lists.Cluster(), Inputs: p.lists.Inputs(owner.GetNamespace(), p.dependentsOf(owner)),
	})
	if owner.GetDeletionTimestamp() != nil {
		plan := report.Unplanned(id, report.Waiting, "it is being deleted, and its dependents go with it")
		if p.HasResources(owner) {
			p.planActions(ctx, owner).addTo(&plan)
		}
		return plan
	}
	if apply.Paused(owner) {
		paused := report.Unplanned(id, report.Paused, apply.Result{Paused: true}.Condition().Message)
		return paused.WithProtection(p.planProtection(ctx, owner))
	}
	if p.handler.Actions != nil {
		return p.planObjectsAndActions(ctx, id, owner)
	}
	plan, _ := p.planObjects(ctx, id, owner)
	return plan
}

// planObjects also returns the Ready condition that the owner's objects would give.
func (p *planner) planObjects(ctx context.Context, id apply.ID, owner client.Object) (report.Owner, metav1.Condition) {
	objects, err := p.render(ctx, owner)
	switch {
	case isNoDependents(err):
		return p.planDeletion(ctx, id, owner)
	case err != nil:
		unrendered, ready := p.unrendered(id, owner, pass.From(ctx).Inputs.Conceal(err))
		return unrendered.WithProtection(p.planProtection(ctx, owner)), ready
	}
	plan, err := p.planSet(ctx, owner, objects...)
	plan.Err = explain(err)
	return report.Planned(id, plan), apply.Result(plan).Condition()
}

// unrendered says why an owner whose renderer has returned err has no plan, and gives its Ready condition.
func (p *planner) unrendered(id apply.ID, owner client.Object, err error) (report.Owner, metav1.Condition) {
	message := err.Error()
	switch {
	case !inputs.IsMissing(err):
		return report.Unplanned(id, report.Failed, message), notReady(owner, ReasonRenderFailed, message)
	case p.isServed(owner):
		const regression = "the running build serves it, and this build lacks an input: "
		return report.Unplanned(id, report.Failed, regression+message), notReady(owner, ReasonInputMissing, message)
	}
	return report.Unplanned(id, report.Waiting, message), notReady(owner, ReasonInputMissing, message)
}

// isServed reports whether the owner's condition shows that the running build can render its current spec.
func (p *planner) isServed(owner client.Object) bool {
	stored := p.statusOf(owner).Stored()
	unrendered := []string{"", ReasonInputMissing, ReasonRenderFailed, apply.ReasonPaused}
	return stored.ObservedGeneration == owner.GetGeneration() && !slices.Contains(unrendered, stored.Reason)
}

func (p *planner) planSet(ctx context.Context, owner client.Object, objects ...client.Object) (apply.Plan, error) {
	return p.firstAlone(func() (apply.Plan, error) { return p.applier.PlanAhead(ctx, owner, objects...) })
}

// planProtection plans what a pass writes for an owner whose set it does not apply.
func (p *planner) planProtection(ctx context.Context, owner client.Object) apply.Plan {
	plan, err := p.firstAlone(func() (apply.Plan, error) { return p.applier.PlanProtect(ctx, owner) })
	plan.Err = explain(err)
	return plan
}

// firstAlone calls makePlan, and lets the planner's first plan finish before another begins. That plan has
// the applier list each kind, and plans that began at the same time would each list it too.
func (p *planner) firstAlone(makePlan func() (apply.Plan, error)) (apply.Plan, error) {
	plan := sync.OnceValues(makePlan)
	p.first.Do(func() { _, _ = plan() })
	return plan()
}

// planDeletion plans an empty set. The applier refuses an empty set only if it would prune, so a
// refusal means that there are dependents to delete.
func (p *planner) planDeletion(ctx context.Context, id apply.ID, owner client.Object) (report.Owner, metav1.Condition) {
	plan, err := p.planSet(ctx, owner)
	if errors.Is(err, apply.ErrEmptySet) {
		const emptied = "all of its dependents would be deleted, and those that are kept released"
		return report.Unplanned(id, report.Changed, emptied), notReady(owner, apply.ReasonProgressing, emptied)
	}
	return report.Planned(id, plan), apply.Result(plan).Condition()
}
