package report

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/client-go/tools/events"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
)

func TestRecorderGetsOnlyRepeatsAndFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var created, recorded []string
		recorder := events.NewFakeRecorder(10)
		e := Events{Recorder: recorder, Create: func(_ context.Context, event *eventsv1.Event) error {
			if event.Note == "refused" {
				return errors.New("the server is down")
			}
			created = append(created, event.Note)
			return nil
		}}
		for _, note := range []string{"once", "twice", "twice", "refused"} {
			e.Event(ownership.Owner{UID: "1"}, "Normal", "Updated", note)
			synctest.Wait()
		}
		for len(recorder.Events) > 0 {
			recorded = append(recorded, <-recorder.Events)
		}
		if !slices.Equal(created, []string{"once", "twice"}) || !slices.Equal(recorded, []string{"Normal Updated twice", "Normal Updated refused"}) {
			t.Errorf("created %q and recorded %q", created, recorded)
		}
	})
}
