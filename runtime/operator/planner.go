package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/report"
)

// A planner finds what one controller would do, from lists that it makes once.
type planner struct {
	*core
	applier      *apply.Applier
	dependentsOf func(owner client.Object) inputs.Dependents
	// lists answers every read from one list of each kind.
	lists *inputs.Server
	first sync.Once
}

// plan returns the plans of the controller's owners, by namespace and name.
func (c *core) plan(ctx context.Context, target cluster.Cluster, progress *progress) ([]report.Owner, error) {
	p := &planner{core: c}
	var err error
	if p.applier, p.dependentsOf, err = c.newApplier(target, pass.Declaration{PlansOnly: true}); err != nil {
		return nil, err
	}
	if p.lists, err = inputs.Connect(target, inputs.ServerOptions{Namespaces: c.namespaces, ListOnce: true}); err != nil {
		return nil, err
	}
	owners, err := p.lists.Inputs("", nil).FindAll(ctx, c.For.GVK, inputs.Query{})
	switch {
	case meta.IsNoMatchError(err) && c.options.Loop.Optional:
		return nil, nil
	case meta.IsNoMatchError(err):
		return nil, fmt.Errorf("%w: install the CustomResourceDefinition of %s", err, c.For.GVK.Kind)
	case err != nil:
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
	plans = slices.DeleteFunc(plans, func(plan report.Owner) bool { return plan.State == "" })
	return plans, p.markQueued(ctx, plans)
}

// markQueued gives the free places to the first owners that need one. The rest would wait.
func (p *planner) markQueued(ctx context.Context, plans []report.Owner) error {
	if !slices.ContainsFunc(plans, func(plan report.Owner) bool { return plan.Rollout == apply.RolloutStarting }) {
		return nil
	}
	// The plans do not tell of every place: an owner that is paused, or cannot be rendered, keeps its own.
	holders := sets.New[string]()
	manager, _, _ := strings.Cut(p.applier.FinalizerName(), ".") // The operator's name, shortened to fit a label.
	for _, kind := range p.workloads() {
		rolling := &metav1.PartialObjectMetadataList{}
		rolling.SetGroupVersionKind(kind.GVK)
		namespaces := p.namespaces
		if len(namespaces) == 0 {
			namespaces = []string{metav1.NamespaceAll}
		}
		for _, namespace := range namespaces {
			err := p.lists.Cluster().GetAPIReader().List(ctx, rolling, client.InNamespace(namespace), client.MatchingLabels{wellknown.ManagerLabel: manager}, client.HasLabels{wellknown.RolloutLabel})
			if err != nil {
				return err
			}
			for _, workload := range rolling.Items {
				holders.Insert(workload.GetLabels()[wellknown.RolloutLabel])
			}
		}
	}
	free := p.maxRollouts() - holders.Len()
	for i := range plans {
		if plans[i].Rollout != apply.RolloutStarting {
			continue
		}
		if free--; free < 0 {
			plans[i].Rollout = apply.RolloutQueued
		}
	}
	return nil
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
	if owner.GetDeletionTimestamp() != nil {
		return report.Unplanned(id, report.Waiting, "it is being deleted, and its dependents go with it")
	}
	if apply.Paused(owner) {
		return report.Unplanned(id, report.Paused, apply.Result{Paused: true}.Condition().Message)
	}
	scope := &pass.Scope{Cluster: p.lists.Cluster(), Inputs: p.lists.Inputs(owner.GetNamespace(), p.dependentsOf(owner))}
	ctx = pass.With(ctx, scope)
	objects, err := p.render(ctx, owner)
	switch {
	case isNoDependents(err):
		return p.planDeletion(ctx, id, owner)
	case inputs.IsMissing(err):
		return report.Unplanned(id, report.Waiting, err.Error())
	case err != nil:
		return report.Unplanned(id, report.Failed, err.Error())
	}
	return report.Planned(id, p.steps(ctx, owner, objects))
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
