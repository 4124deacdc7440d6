package operator_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestOwnerThatWasEditedWhileTheOperatorWasDownComesFirst(t *testing.T) {
	s := newSpace(t)
	const owners = 20
	mgr := s.run(copies)
	for i := range owners {
		s.create(widgetOf(fmt.Sprint("w", i), "old"))
		reconciletest.Eventually(t, s.isReady(fmt.Sprint("w", i)))
	}
	mgr.Stop()
	s.patch(widgetOf("w13", ""), `{"spec": {"text": "new"}}`)

	first := make(chan string, 1)
	s.runAlone(func(ctx context.Context, w *widget, read reader) (objects, error) {
		select {
		case first <- w.Name:
		default:
		}
		return copies(ctx, w, read)
	})
	reconciletest.Eventually(t, s.holds("w13", "new"))
	if name := <-first; name != "w13" {
		t.Errorf("the first pass was over %s", name)
	}
}
