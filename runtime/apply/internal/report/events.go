package report

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
)

// longestNote is the server's limit for the text of an Event.
const longestNote = 1024

// Event records an Event of the given type on owner. It does not wait for the server.
func (r *Reporter) Event(owner ownership.Owner, eventType, reason, note string) {
	regarding := &corev1.ObjectReference{
		APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name, UID: owner.UID,
	}
	// The recorder folds Events that differ only in their note into one, so the action carries a hash of the note.
	action := "Apply-" + object.Hash(note)[:8]
	r.recorder.Eventf(regarding, nil, eventType, reason, action, "%s", object.Clip(note, longestNote))
}
