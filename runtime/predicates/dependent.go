// Package predicates decides which changes to a dependent object matter to its owner.
package predicates

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// explainLevel is the verbosity at which a passing update is logged with its diff.
const explainLevel = 2

// Dependent filters the events of objects that a controller creates. It takes
// typed, unstructured and metadata-only objects, and neither copies nor changes them.
type Dependent struct {
	// WatchDelete passes deletions.
	WatchDelete bool
	// WatchUpdate passes updates that change more than resourceVersion,
	// managedFields and status.
	WatchUpdate bool
	// WatchStatus makes a change of status count as an update too.
	WatchStatus bool
}

var _ predicate.Predicate = Dependent{}

var logger = log.Log.WithName("predicates").V(explainLevel)

// Create never passes: the controller made the object itself.
func (Dependent) Create(event.CreateEvent) bool { return false }

// Generic never passes.
func (Dependent) Generic(event.GenericEvent) bool { return false }

// Delete passes if WatchDelete is set.
func (d Dependent) Delete(event.DeleteEvent) bool { return d.WatchDelete }

// Update passes if WatchUpdate is set and the change matters. A metadata-only
// object passes unless its generation shows that only status can have changed.
func (d Dependent) Update(e event.UpdateEvent) bool {
	if !d.WatchUpdate || !d.changed(e.ObjectOld, e.ObjectNew) {
		return false
	}
	if logger.Enabled() && e.ObjectOld != nil && e.ObjectNew != nil {
		logger.Info("A dependent changed", "type", typeName(e.ObjectNew),
			"object", client.ObjectKeyFromObject(e.ObjectNew).String(), "diff", d.explain(e.ObjectOld, e.ObjectNew))
	}
	return true
}
