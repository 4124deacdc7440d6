// Package report is what an operator's commands print: manifests for render, and
// for plan a report, as text or as JSON. It sends no request.
package report

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

// A Report is what plan found. Its JSON is part of the command line's contract.
type Report struct {
	// Owners leaves out those that are Unchanged.
	Owners  []Owner `json:"owners"`
	Summary Summary `json:"summary"`
}

// A Summary counts owners by state, the workloads whose pods would restart, and the owners that would be queued.
type Summary struct {
	Owners    int `json:"owners"`
	Unchanged int `json:"unchanged"`
	Changed   int `json:"changed"`
	Waiting   int `json:"waiting"`
	Paused    int `json:"paused"`
	Failed    int `json:"failed"`
	Restarts  int `json:"restarts"`
	Queued    int `json:"queued"`
}

// A State is what would become of an owner's dependents.
type State string

// The states.
const (
	Unchanged State = "Unchanged"
	Changed   State = "Changed"
	Waiting   State = "Waiting" // nothing is written for now; the message says why
	Paused    State = "Paused"
	Failed    State = "Failed"
)

// An Owner is the plan for one owner.
type Owner struct {
	Reference
	State   State    `json:"state"`
	Message string   `json:"message,omitempty"`
	Objects []Object `json:"objects,omitempty"`
	// Rollout is empty unless the owner has, or needs, a place among the paced rollouts.
	Rollout apply.Rollout `json:"rollout,omitempty"`

	// steps is for the text, which the applier knows how to write.
	steps []apply.Plan
}

// An Object is a dependent that would not stay as it is.
type Object struct {
	Reference
	Action apply.Action `json:"action"`
	Hook   apply.Phase  `json:"hook,omitempty"`
	// Step counts the waits, for a hook or a wave, that come before the action.
	Step         int      `json:"step"`
	RestartsPods bool     `json:"restartsPods"`
	Message      string   `json:"message,omitempty"`
	Changes      []Change `json:"changes,omitempty"`
}

// A Reference is an [apply.ID] with the names of fields that JSON has.
type Reference struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// A Change is an [apply.Change] with the names of fields that JSON has.
type Change struct {
	Path string `json:"path"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// New sums up owners.
func New(owners []Owner) Report {
	r := Report{Owners: []Owner{}, Summary: Summary{Owners: len(owners)}}
	counts := map[State]*int{
		Unchanged: &r.Summary.Unchanged, Changed: &r.Summary.Changed, Waiting: &r.Summary.Waiting, Paused: &r.Summary.Paused, Failed: &r.Summary.Failed,
	}
	for _, owner := range owners {
		*counts[owner.State]++
		r.Summary.Restarts += len(owner.restarts())
		if owner.Rollout == apply.RolloutQueued {
			r.Summary.Queued++
		}
		if owner.State != Unchanged {
			r.Owners = append(r.Owners, owner)
		}
	}
	return r
}

// Unplanned returns an owner for which there is no plan, and the reason.
func Unplanned(id apply.ID, state State, message string) Owner {
	return Owner{Reference: Reference(id), State: state, Message: message}
}

// Planned returns an owner with the plans of its next passes. Only the first can fail
// it: later ones were checked against a cluster that lacks what the earlier ones write.
func Planned(id apply.ID, steps []apply.Plan) Owner {
	owner := Owner{Reference: Reference(id), State: Unchanged, Rollout: steps[0].Rollout, steps: steps}
	for step, plan := range steps {
		for _, outcome := range plan.Objects {
			if outcome.Action != apply.Unchanged && outcome.Action != apply.Skipped {
				owner.Objects = append(owner.Objects, describe(outcome, step))
			}
		}
	}
	switch {
	case steps[0].Err != nil:
		owner.State, owner.Message = Failed, steps[0].Err.Error()
	case slices.ContainsFunc(steps, apply.Plan.Writes):
		owner.State = Changed
	case len(owner.Objects) > 0:
		owner.State, owner.Message = Waiting, apply.Result(steps[len(steps)-1]).Condition().Message
	}
	return owner
}

func describe(outcome apply.Outcome, step int) Object {
	object := Object{
		Reference: Reference(outcome.ID), Action: outcome.Action, Hook: outcome.Hook,
		Step: step, RestartsPods: restartsPods(outcome), Message: outcome.Message,
	}
	for _, change := range outcome.Changes {
		object.Changes = append(object.Changes, Change{Path: change.Path, From: change.From, To: change.To})
	}
	return object
}

func (o Owner) restarts() []Object {
	return slices.DeleteFunc(slices.Clone(o.Objects), func(object Object) bool { return !object.RestartsPods })
}

// restartsPods reports whether the outcome replaces the running pods of a workload.
func restartsPods(outcome apply.Outcome) bool {
	if outcome.Hook != "" || outcome.Action != apply.Updated && outcome.Action != apply.Recreated {
		return false
	}
	recreated := outcome.Action == apply.Recreated
	switch outcome.ID.GroupKind() {
	case schema.GroupKind{Group: "apps", Kind: "StatefulSet"}:
		return changes(outcome, "spec.template") // It is recreated around its pods.
	case schema.GroupKind{Group: "apps", Kind: "Deployment"}, schema.GroupKind{Group: "apps", Kind: "DaemonSet"}:
		return recreated || changes(outcome, "spec.template")
	case schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}, schema.GroupKind{Group: "batch", Kind: "Job"}:
		return recreated
	case schema.GroupKind{Kind: "Pod"}:
		return recreated || changes(outcome, "spec.containers")
	}
	return false
}

func changes(outcome apply.Outcome, field string) bool {
	return slices.ContainsFunc(outcome.Changes, func(c apply.Change) bool { return strings.HasPrefix(c.Path, field) })
}
