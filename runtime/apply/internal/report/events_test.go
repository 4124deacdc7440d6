package report_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
)

// A sink notes the text of each Event that is created.
type sink struct {
	events.EventSink
	mu      sync.Mutex
	created []string
}

func (s *sink) Create(_ context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.created = append(s.created, event.Note)
	return event, nil
}

func (s *sink) Patch(_ context.Context, event *eventsv1.Event, _ []byte) (*eventsv1.Event, error) {
	return event, nil
}

func TestOnlyEventsWithTheSameNoteAreFolded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &sink{}
		broadcaster := events.NewBroadcaster(server)
		defer broadcaster.Shutdown()
		if err := broadcaster.StartRecordingToSinkWithContext(t.Context()); err != nil {
			t.Fatal(err)
		}
		reporter := report.New("op", broadcaster.NewRecorder(runtime.NewScheme(), "op"))
		for _, note := range []string{"100% once", "twice", "twice", strings.Repeat("long", 1000)} {
			reporter.Event(objecttest.Set().Owner, "Normal", "Updated", note)
			synctest.Wait()
		}
		got := server.created
		if len(got) != 3 || !slices.Equal(got[:2], []string{"100% once", "twice"}) || len(got[2]) > 1024 {
			t.Errorf("created %q", got)
		}
	})
}
