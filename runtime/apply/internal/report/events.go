package report

import (
	"cmp"
	"context"
	"os"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	recordutil "k8s.io/client-go/tools/record/util"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

const (
	// longestNote is the server's limit for the text of an Event.
	longestNote = 1024
	// eventTimeout bounds the wait for the server to take an Event.
	eventTimeout = 10 * time.Second
)

// Events records those of one controller. It is safe for concurrent use.
//
// client-go's recorder holds every Event for up to twelve minutes, in case it is repeated.
// Few are, so it is given only the repeats, which it folds into a series, and what has to be retried.
type Events struct {
	Controller string
	Create     func(context.Context, *eventsv1.Event) error
	Recorder   events.EventRecorder

	// recent has the hashes of some Events. One that is displaced is merely created again.
	recent [1024]atomic.Uint64
}

// Event records one of the given type on owner. It does not wait for the server.
func (e *Events) Event(owner ownership.Owner, eventType, reason, note string) {
	now := time.Now()
	hostname, _ := os.Hostname() // The Event can do without it.
	event := &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(owner.Namespace, metav1.NamespaceDefault), Name: recordutil.GenerateEventName(owner.Name, now.UnixNano())},
		Regarding:  corev1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name, UID: owner.UID},
		EventTime:  metav1.NewMicroTime(now), ReportingController: e.Controller, ReportingInstance: e.Controller + "-" + hostname,
		// The recorder folds Events that differ only in their note into one, so the action carries a hash of it.
		Type: eventType, Reason: reason, Action: "Apply-" + object.Hash(note)[:8], Note: object.Clip(note, longestNote),
	}
	sum := uint64(same.Texts(string(owner.UID), reason, note))
	repeated := e.recent[sum%uint64(len(e.recent))].Swap(sum) == sum
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), eventTimeout)
		defer cancel()
		if repeated || e.Create(ctx, event) != nil {
			e.Recorder.Eventf(&event.Regarding, nil, event.Type, event.Reason, event.Action, "%s", event.Note)
		}
	}()
}
