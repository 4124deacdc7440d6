package object

import (
	"reflect"
	"slices"
)

// A DeletePolicy says when a hook's object is deleted.
type DeletePolicy string

// The delete policies.
const (
	BeforeHookCreation DeletePolicy = "BeforeHookCreation"
	HookSucceeded      DeletePolicy = "HookSucceeded"
	HookFailed         DeletePolicy = "HookFailed"
)

// Policy is what an object's annotations ask of the applier.
type Policy struct {
	Keep, Disposable, Adopt, CreateOnly, Recreate, Optional, Reload bool
	// First puts an ordinary object before every hook, and its deletion after them.
	First bool
	// Irreplaceable marks a Secret whose values exist nowhere else.
	Irreplaceable bool
	// Placeholders leaves the empty values of a ConfigMap or Secret to whoever fills them.
	Placeholders bool

	Ignore []Path
	Wave   int

	// Phases are all the phases that a hook was given. Running are the phases in which it is applied now.
	Phases, Running Phases
	// Hook is the first of Running or, if there is none, says why. It is empty for an ordinary object.
	Hook       Phase
	HookKey    string
	HookDelete []DeletePolicy
	// HookStyle names the tool whose rules the hook follows. It is empty for our own.
	HookStyle string
}

// During returns p for a teardown if deleting is set, and otherwise for a pass.
func (p Policy) During(deleting bool) Policy {
	p.Running = p.Phases.Running(deleting)
	switch {
	case len(p.Running) > 0:
		p.Hook = p.Running[0]
	case slices.Contains(p.Phases, Skip):
		p.Hook = Skip
	case len(p.Phases) > 0:
		p.Hook = p.Phases[0]
	}
	return p
}

// RunsAtTeardown reports whether the object is a PreDelete or PostDelete hook.
func (p Policy) RunsAtTeardown() bool {
	return slices.ContainsFunc(p.Phases, Phase.Deletes) && p.Hook != Skip
}

var noPolicy Policy

// Shared returns p at an address that most objects share, since they have no policy.
func (p Policy) Shared() *Policy {
	if reflect.ValueOf(p).IsZero() {
		return &noPolicy
	}
	return new(p)
}

// Ignores reports whether the field at path is left to others.
func (p Policy) Ignores(path Path) bool {
	return slices.ContainsFunc(p.Ignore, func(other Path) bool { return slices.Equal(other, path) })
}

// Skipped reports whether the object is neither written nor pruned.
func (p Policy) Skipped() bool { return p.Hook != "" && len(p.Running) == 0 }
