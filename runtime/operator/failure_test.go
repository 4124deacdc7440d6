package operator_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A failingRenderer fails in the method that it names, until it is mended.
type failingRenderer struct {
	method string
	panics bool
	mended atomic.Bool
	// failures counts the calls that failed. Each has another text.
	failures atomic.Int64
}

func (r *failingRenderer) fail(method string) error {
	if method != r.method || r.mended.Load() {
		return nil
	}
	err := fmt.Errorf("the backend is down, attempt %d", r.failures.Add(1))
	if r.panics {
		panic(err)
	}
	return err
}

func (r *failingRenderer) RenderWidget(ctx context.Context, w *widget, read reader) (objects, error) {
	all, err := copies(ctx, w, read)
	return all, errors.Join(err, r.fail("render"))
}

func (r *failingRenderer) ObserveWidget(context.Context, *widget, apply.Result) error {
	return r.fail("observe")
}

func (*failingRenderer) WidgetFinalizerName() string { return "example.com/cleanup" }

func (r *failingRenderer) FinalizeWidget(context.Context, *widget) error { return r.fail("finalize") }

// warnings returns the reason of each warning Event, as often as it was recorded.
func (s space) warnings() []string {
	var events eventsv1.EventList
	s.must(s.Client.List(s.t.Context(), &events, client.InNamespace(s.namespace)))
	var reasons []string
	for _, event := range events.Items {
		if event.Type != corev1.EventTypeWarning {
			continue
		}
		reasons = append(reasons, event.Reason)
		if event.Series != nil {
			reasons = append(reasons, event.Reason)
		}
	}
	return reasons
}

func TestFailureOfAnyMethodMakesReadyFalseAndRecordsOneEvent(t *testing.T) {
	t.Parallel()
	for method, reason := range map[string]string{
		"render": operator.ReasonRenderFailed, "observe": operator.ReasonObserveFailed, "finalize": operator.ReasonFinalizeFailed,
	} {
		for _, panics := range []bool{false, true} {
			t.Run(fmt.Sprint(method, " panics=", panics), func(t *testing.T) {
				s, w, r := newSpace(t), &widget{ObjectMeta: named("w")}, &failingRenderer{method: method, panics: panics}
				s.create(w)
				s.run(r)
				recovered := s.says("w", apply.ReasonReady, "")
				if method == "finalize" {
					reconciletest.Eventually(t, recovered)
					s.must(s.Client.Delete(t.Context(), w))
					recovered = s.gone(w)
				}

				reconciletest.Eventually(t, s.says("w", reason, "the backend is down"))
				reconciletest.Eventually(t, s.hasEvent("the backend is down"))
				reconciletest.Eventually(t, func() error {
					if r.failures.Load() < 6 {
						return errors.New("it has not been tried again")
					}
					return nil
				})
				if got := s.warnings(); len(got) != 1 || got[0] != reason {
					t.Errorf("the warnings are %q, want one %s", got, reason)
				}
				r.mended.Store(true)
				reconciletest.Eventually(t, recovered)
			})
		}
	}
}

type slowFinalizer struct {
	render
	calls atomic.Int64
}

func (*slowFinalizer) WidgetFinalizerName() string { return "example.com/cleanup" }

func (f *slowFinalizer) FinalizeWidget(context.Context, *widget) error {
	if f.calls.Add(1) < 3 {
		return reconcile.RetryAfter(time.Millisecond)
	}
	return nil
}

func TestFinalizerThatIsNotFinishedIsNoFailure(t *testing.T) {
	s, w := newSpace(t), &widget{ObjectMeta: named("w")}
	s.create(w)
	mgr := s.run(&slowFinalizer{render: copies})
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
	s.must(s.Client.Delete(t.Context(), w))
	mgr.Converges(t, s.gone(w))
	if got := s.warnings(); len(got) > 0 {
		t.Errorf("the warnings are %q", got)
	}
}

func TestFailedDeleteHookMakesReadyFalse(t *testing.T) {
	s := newSpace(t)
	w, _ := s.withHooksDue()
	reconciletest.PlayNodes(t, s.Cluster, s.namespace).Fail(reconciletest.Named("before"))
	s.must(s.Client.Delete(t.Context(), w))
	reconciletest.Eventually(t, s.says("w", apply.ReasonHookFailed, apply.SkipDeleteHooksAnnotation))
}
