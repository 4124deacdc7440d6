package report

import (
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// An Action is what a pass did to an object. Package apply documents each.
type Action string

// The actions.
const (
	Unchanged Action = "Unchanged"
	Created   Action = "Created"
	Updated   Action = "Updated"
	Recreated Action = "Recreated"
	Deleted   Action = "Deleted"
	Released  Action = "Released"
	Skipped   Action = "Skipped"
	Waiting   Action = "Waiting"
	Contested Action = "Contested"
	Refused   Action = "Refused"
)

// Writes reports whether the action changes the cluster.
func (a Action) Writes() bool {
	return a == Created || a == Updated || a == Recreated || a == Deleted || a == Released
}

// An Outcome is what became of one object. Nothing is decided from it.
type Outcome struct {
	ID     object.ID
	Action Action
	Health health.State
	// Message explains the action or, if that needs no words, the health.
	Message string
	Hook    object.Phase
	// Step counts the waits that a plan has looked past before it came to the object.
	Step         int
	RestartsPods bool
	Changes      []drift.Change
	// ChangedBy names the field managers whose edits the write undid.
	ChangedBy []string
	Err       error
}
