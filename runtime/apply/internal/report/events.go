package report

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/events"
)

// Event records an Event of the given type on owner. It does not wait for the server.
func (r *Reporter) Event(owner ownership.Owner, eventType, reason, note string) {
	regarding := &corev1.ObjectReference{
		APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name, UID: owner.UID,
	}
	events.Record(r.recorder, regarding, eventType, reason, "Apply", note)
}
