// Package report is what an operator's commands print: manifests for render, and
// for plan a report, as text or as JSON. It sends no request.
package report

import (
	"slices"
	"strings"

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

// A State is what would become of an owner's dependents and actions.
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
	// Rollout is empty unless the owner has, or needs, a place among the paced rollouts. [New] sets it.
	Rollout apply.Rollout `json:"rollout,omitempty"`

	// Actions says what each step of the owner's actions would do.
	Actions []string `json:"actions,omitempty"`
	// Stop is set if the actions would end at a wait or a failure.
	Stop *Stop `json:"stop,omitempty"`

	// plan is that of the owner's set, or else of its protection. It is nil if there is neither.
	plan *apply.Plan
	// unplanned says why the set has no plan.
	unplanned string
}

// A Stop is the reason and message that an owner's actions would give its Ready condition.
type Stop struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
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
		Unchanged: &r.Summary.Unchanged,
		Changed:   &r.Summary.Changed,
		Waiting:   &r.Summary.Waiting,
		Paused:    &r.Summary.Paused,
		Failed:    &r.Summary.Failed,
	}
	for _, owner := range owners {
		if owner.plan != nil {
			owner.Rollout = owner.plan.Rollout
		}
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
	unplanned := strings.ToLower(string(state)) + ": " + message
	return Owner{Reference: Reference(id), State: state, Message: message, unplanned: unplanned}
}

// Planned returns an owner with the plan of its next passes.
func Planned(id apply.ID, plan apply.Plan) Owner {
	owner := Owner{Reference: Reference(id), State: Unchanged, plan: &plan}
	for _, outcome := range plan.Objects {
		if outcome.Action != apply.Unchanged && outcome.Action != apply.Skipped {
			owner.Objects = append(owner.Objects, describe(outcome))
		}
	}
	switch {
	case plan.Err != nil:
		owner.State, owner.Message = Failed, plan.Err.Error()
	case plan.Writes():
		owner.State = Changed
	case len(owner.Objects) > 0:
		owner.State, owner.Message = Waiting, apply.Result(plan).Condition().Message
	}
	return owner
}

// WithProtection returns an [Unplanned] owner with the writes that keep its deletion safe meanwhile.
func (o Owner) WithProtection(protection apply.Plan) Owner {
	planned := Planned(apply.ID(o.Reference), protection)
	o.Objects, o.plan = planned.Objects, planned.plan
	switch {
	case o.State == Failed:
	case planned.State == Failed:
		o.State, o.Message = Failed, planned.Message
	case planned.State == Changed:
		o.State = Changed
	}
	return o
}

// AddActions adds the steps of the owner's actions. stop is nil if they would all be taken, and otherwise
// failed tells a failure from a wait.
func (o *Owner) AddActions(steps []string, stop *Stop, failed bool) {
	o.Actions, o.Stop = steps, stop
	switch {
	case o.State == Failed:
	case failed:
		o.State, o.Message = Failed, stop.Message
	case len(steps) > 0:
		o.State = Changed
	case stop != nil && o.State == Unchanged:
		o.State, o.Message = Waiting, stop.Message
	}
}

// Plans returns the plans that owners hold, in their order.
func Plans(owners []Owner) (plans []*apply.Plan) {
	for _, owner := range owners {
		if owner.plan != nil {
			plans = append(plans, owner.plan)
		}
	}
	return plans
}

func describe(outcome apply.Outcome) Object {
	object := Object{
		Reference: Reference(outcome.ID), Action: outcome.Action, Hook: outcome.Hook,
		Step: outcome.Step, RestartsPods: outcome.RestartsPods, Message: outcome.Message,
	}
	for _, change := range outcome.Changes {
		object.Changes = append(object.Changes, Change{Path: change.Path, From: change.From, To: change.To})
	}
	return object
}

func (o Owner) restarts() []Object {
	return slices.DeleteFunc(slices.Clone(o.Objects), func(object Object) bool { return !object.RestartsPods })
}
