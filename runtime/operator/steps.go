package operator

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

// A turn is an object in one phase. Only a hook can have several.
type turn struct {
	id    apply.ID
	phase apply.Phase
}

// steps returns the plans of the owner's next passes. One plan ends at the first hook
// or wave that must be waited for, which would hide a workload behind its migration.
// So the objects that are waited for are marked Skip, and the set is planned again.
func (p *planner) steps(ctx context.Context, owner client.Object, objects []client.Object) []apply.Plan {
	plan, err := p.planSet(ctx, owner, objects...)
	plan.Err = explain(err)
	var steps []apply.Plan
	var laterPhases []apply.Outcome
	shown := sets.New[turn]()
	for plan.Err == nil && slices.ContainsFunc(plan.Objects, isHeld) {
		skipped := toSkip(plan)
		objects = p.skip(objects, owner, skipped)
		next, err := p.planSet(ctx, owner, objects...)
		// A dry run may fail for want of what an earlier step creates. Then the objects are shown as held.
		if err != nil || countHeld(next) >= countHeld(plan) {
			break
		}
		for _, o := range plan.Objects {
			if !isHeld(o) {
				shown.Insert(turn{o.ID, o.Hook})
			} else if skipped.Has(o.ID) {
				o.Message = "it is a " + string(o.Hook) + " hook too"
				laterPhases = append(laterPhases, o)
			}
		}
		plan.Objects = slices.DeleteFunc(plan.Objects, isHeld)
		next.Objects = slices.DeleteFunc(next.Objects, func(o apply.Outcome) bool { return o.Action == apply.Skipped || shown.Has(turn{o.ID, o.Hook}) })
		steps, plan = append(steps, plan), next
	}
	plan.Objects = append(plan.Objects, laterPhases...)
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

// toSkip returns the objects that have had a turn in plan, and may hold up others. ConfigMaps and Secrets
// stay in the set, because their new data decides whether later workloads reload and later hooks run.
func toSkip(plan apply.Plan) sets.Set[apply.ID] {
	ids := sets.New[apply.ID]()
	for _, o := range plan.Objects {
		settled := o.Action == apply.Skipped || o.Action == apply.Unchanged && o.Health == apply.Healthy
		if !isHeld(o) && !settled && (o.Hook != "" || !isPodInput(o.ID.GroupKind())) {
			ids.Insert(o.ID)
		}
	}
	return ids
}

// skip returns objects, with copies that are marked Skip in place of those among ids.
func (p *planner) skip(objects []client.Object, owner client.Object, ids sets.Set[apply.ID]) []client.Object {
	objects = slices.Clone(objects)
	for i, obj := range objects {
		kind, _ := find(p.Owns, obj)
		key := client.ObjectKeyFromObject(obj)
		if namespaced, _ := apiutil.IsGVKNamespaced(kind.GVK, p.lists.Cluster().GetRESTMapper()); !namespaced {
			key.Namespace = ""
		} else if key.Namespace == "" {
			key.Namespace = owner.GetNamespace()
		}
		if ids.Has(idOf(kind.GVK, key)) {
			objects[i] = apply.Hook(apply.Skip, obj.DeepCopyObject().(client.Object))
		}
	}
	return objects
}
