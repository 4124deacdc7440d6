// Package events records Kubernetes Events.
package events

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
)

// longestNote is the server's limit for the text of an Event.
const longestNote = 1024

// Record records an Event on an object, with as much of note as fits. It does not wait for the server.
func Record(recorder events.EventRecorder, regarding runtime.Object, eventType, reason, action, note string) {
	// The recorder folds Events that differ only in their note into one, so the action carries a hash of the note.
	sum := sha256.Sum256([]byte(note))
	if len(note) > longestNote {
		const ellipsis = "..."
		note = strings.ToValidUTF8(note[:longestNote-len(ellipsis)], "") + ellipsis
	}
	recorder.Eventf(regarding, nil, eventType, reason, fmt.Sprintf("%s-%x", action, sum[:4]), "%s", note)
}
