package operator

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/declared"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/tracked"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/report"
)

// A planner finds what one controller would do, from lists that it makes once.
type planner struct {
	*core
	applier *apply.Applier
	lists   *snapshot
	first   sync.Once
}

// plan returns the plans of the controller's owners, by namespace and name.
func (c *core) plan(ctx context.Context, target cluster.Cluster, namespaces []string, progress *progress) ([]report.Owner, error) {
	applier, err := c.newApplier(declared.Cluster{Cluster: target, ReadOnly: true}, namespaces)
	if err != nil {
		return nil, err
	}
	ctx = tracked.WithCluster(ctx, target)
	p := &planner{core: c, applier: applier, lists: newSnapshot(target, namespaces)}
	owners, err := p.lists.all(ctx, c.For.gvk)
	if meta.IsNoMatchError(err) && c.options.Loop.Optional {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	plans := make([]report.Owner, len(owners))
	var workers errgroup.Group
	workers.SetLimit(c.workers())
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
func (p *planner) planOwner(ctx context.Context, listed client.Object) report.Owner {
	id, owner := idOf(p.For.gvk, client.ObjectKeyFromObject(listed)), p.For.newObject()
	if err := copyInto(owner, listed); err != nil {
		return report.Unplanned(id, report.Failed, "decoding it: "+err.Error())
	}
	if manages := p.options.Loop.Manages; manages != nil && !manages(owner) {
		return report.Owner{}
	}
	if owner.GetDeletionTimestamp() != nil {
		return report.Unplanned(id, report.Waiting, "it is being deleted, and its dependents go with it")
	}
	inputs := ownerInputs{p.lists, owner.GetNamespace(), p.lists.cluster.GetScheme()}
	objects, err := p.render(ctx, owner, inputs)
	switch {
	case isNoDependents(err):
		return p.planDeletion(ctx, id, owner)
	case isInputMissing(err):
		return report.Unplanned(id, report.Waiting, err.Error())
	case err != nil:
		return report.Unplanned(id, report.Failed, err.Error())
	}
	return report.Planned(id, p.steps(tracked.WithReader(ctx, inputs), owner, objects))
}

// planSet runs the first plan alone. That one has the applier list each kind, which plans that began with it would all do too.
func (p *planner) planSet(ctx context.Context, owner client.Object, objects ...client.Object) (apply.Plan, error) {
	plan := sync.OnceValues(func() (apply.Plan, error) { return p.applier.Plan(ctx, owner, objects...) })
	p.first.Do(func() { _, _ = plan() })
	return plan()
}

// planDeletion uses that the applier refuses an empty set just when that would prune.
func (p *planner) planDeletion(ctx context.Context, id apply.ID, owner client.Object) report.Owner {
	plan, err := p.planSet(ctx, owner)
	if errors.Is(err, apply.ErrEmptySet) {
		return report.Unplanned(id, report.Changed, "all of its dependents would be deleted, and those that are kept released")
	}
	return report.Planned(id, []apply.Plan{plan})
}

// steps returns the plans of the owner's next passes. One plan ends at the first hook
// or wave that must be waited for, which would hide a workload behind its migration.
// So the objects that have had their turn are marked Skip, and the rest planned again.
func (p *planner) steps(ctx context.Context, owner client.Object, objects []client.Object) []apply.Plan {
	plan, err := p.planSet(ctx, owner, objects...)
	plan.Err = explain(err)
	var steps []apply.Plan
	for plan.Err == nil && slices.ContainsFunc(plan.Objects, isHeld) {
		objects = p.skipAllButHeld(objects, owner, plan)
		next, err := p.planSet(ctx, owner, objects...)
		// A dry run may fail for want of what an earlier step creates. Then the objects are shown as held.
		if err != nil || countHeld(next) >= countHeld(plan) {
			break
		}
		plan.Objects = slices.DeleteFunc(plan.Objects, isHeld)
		next.Objects = slices.DeleteFunc(next.Objects, func(o apply.Outcome) bool { return o.Action == apply.Skipped })
		steps, plan = append(steps, plan), next
	}
	return append(steps, plan)
}

// isHeld reports whether the object's turn has not come.
func isHeld(o apply.Outcome) bool { return o.Action == apply.Waiting && o.Health == "" }

func countHeld(plan apply.Plan) (held int) {
	for _, outcome := range plan.Objects {
		if isHeld(outcome) {
			held++
		}
	}
	return held
}

func (p *planner) skipAllButHeld(objects []client.Object, owner client.Object, plan apply.Plan) []client.Object {
	held := map[apply.ID]bool{}
	for _, outcome := range plan.Objects {
		held[outcome.ID] = isHeld(outcome)
	}
	objects = slices.Clone(objects)
	for i, obj := range objects {
		kind, _ := find(p.Owns, obj)
		id := idOf(kind.gvk, client.ObjectKeyFromObject(obj))
		if _, planned := held[id]; !planned && id.Namespace == "" {
			id.Namespace = owner.GetNamespace()
		}
		if !held[id] {
			objects[i] = apply.Hook(apply.Skip, obj.DeepCopyObject().(client.Object))
		}
	}
	return objects
}
