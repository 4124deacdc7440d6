package desired

import (
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// A Summary is what is kept of a desired object between passes. It never changes.
type Summary struct {
	ID       object.ID
	Resource *discovery.Resource
	Policy   *object.Policy
	// Controlled says that the object has a controller reference to its owner.
	Controlled bool
	// Kept says that it must outlive its place in the set.
	Kept bool
	// LeavesData says that data stays when the object leaves the set.
	LeavesData bool
	// NeededBy is set if the object must outlast the start of its owner's deletion.
	NeededBy object.Need
	// HasUpdater says that the user's Updater updates its kind.
	HasUpdater bool
	// Typed says that the user gave the object as a Go struct.
	Typed bool
	// TTL is a Job's ttlSecondsAfterFinished. It is left out of the content, and set once
	// the Job's result is recorded, so that no result is lost to downtime.
	TTL *int64
	// Digest is stored on the object. It does not depend on a Secret's values, so
	// nobody who can read metadata can test guesses against it. Nor does it change when the
	// owner reference is withheld, which is no reason to run a Job again.
	Digest string
	// Fingerprint is never stored, and depends on everything that is enforced.
	Fingerprint string
	// Data stands for the data of a ConfigMap, and is nil for other kinds.
	Data *object.DataSum
	// Pods is set for a hook or a workload that reloads.
	Pods *Pods
}

// Pods is what matters about the pods of an object, beyond its own content.
type Pods struct {
	// Inputs are the ConfigMaps and Secrets that they read.
	Inputs []object.ID
	// Hash stands for the data of Inputs, and Reloaded is the annotation that restarts the pods.
	// Only [Object.WithInputs] sets them, and Base, which is the summary without them.
	Hash, Reloaded string
	Base           *Summary
}

// Base returns the summary of the object as the user gave it.
func (s *Summary) Base() *Summary {
	if s != nil && s.Pods != nil && s.Pods.Base != nil {
		return s.Pods.Base
	}
	return s
}

// WrittenOnce reports whether only our marks on the object are kept up after its creation.
func (s *Summary) WrittenOnce() bool { return s.Policy.CreateOnly || s.Policy.Hook != "" }

// RunsOnce reports whether the object's runs are recorded, so that it is not created again when it has gone.
func (s *Summary) RunsOnce() bool { return len(s.Policy.Running) > 0 || s.TTL != nil }
