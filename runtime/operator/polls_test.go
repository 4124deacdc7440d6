package operator_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestOwnersThatHangOutsideHoldUpNoOther(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]func(ctx context.Context, hang func(context.Context) error) (actions, error){
		"in Poll": func(ctx context.Context, hang func(context.Context) error) (actions, error) {
			return reconcile.Poll(ctx, "state", time.Millisecond, func(ctx context.Context) (actions, error) {
				return nil, hang(ctx)
			})
		},
		"in Do": func(_ context.Context, hang func(context.Context) error) (actions, error) {
			return actions{operator.Do("call", func(ctx context.Context, _ cluster.Cluster) error { return hang(ctx) })}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			const owners = 50
			for i := range owners {
				s.create(widgetOf(fmt.Sprint("w", i), "hang"))
			}
			var calls atomic.Int64
			hang := func(ctx context.Context) error {
				if _, limited := ctx.Deadline(); !limited {
					t.Error("the call has no deadline")
				}
				calls.Add(1)
				defer calls.Add(-1)
				<-ctx.Done()
				return ctx.Err()
			}
			hanging := func(want int64) func() error {
				return func() error {
					if got := calls.Load(); got != want {
						return fmt.Errorf("%d calls hang, want %d", got, want)
					}
					return nil
				}
			}
			mgr := s.act(actor(func(ctx context.Context, w *widget, _ actingReader) (actions, error) {
				if w.Spec.Text != "hang" {
					return nil, nil
				}
				return wait(ctx, hang)
			}))
			reconciletest.Eventually(t, hanging(owners)) // That is far more than there are workers.

			began := time.Now()
			s.create(widgetOf("healthy", ""))
			reconciletest.Eventually(t, s.isReady("healthy"))
			t.Log("the healthy owner was served in", time.Since(began))
			reconciletest.Eventually(t, hanging(owners))

			mgr.Stop()
			reconciletest.Eventually(t, hanging(0))
			if strings.Contains(mgr.Log(), "An action failed") {
				t.Error("the end of the operator counts as a failure")
			}
		})
	}
}

func TestNoStepIsTakenOnAnAnswerOfAnEarlierPass(t *testing.T) {
	t.Parallel()
	for name, firstErr := range map[string]error{"bad news": nil, "a time-out": context.DeadlineExceeded} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			var recovered atomic.Bool
			var steps journal
			s.create(widgetOf("w", ""))
			mgr := s.act(actor(func(ctx context.Context, _ *widget, read actingReader) (actions, error) {
				replicas, err := read.ListPods(ctx)
				if err != nil {
					return nil, err
				}
				alive, _ := reconcile.Poll(ctx, "primary", time.Hour, func(context.Context) (bool, error) {
					if recovered.Load() {
						return true, nil
					}
					return false, firstErr
				})
				switch {
				case alive:
					return nil, nil
				case len(replicas) == 0:
					return actions{operator.Wait("NoReplica", "")}, nil
				}
				return actions{steps.do("promote")}, nil
			}))
			reconciletest.Eventually(t, s.says("w", "NoReplica", ""))
			recovered.Store(true)
			s.create(podOf("w", "replica"))
			mgr.Converges(t, allOf(s.isReady("w"), steps.is()))
		})
	}
}

func TestNoStepIsTakenOnTheAnswerOfAPodThatWasReplaced(t *testing.T) {
	s := newSpace(t)
	old := podOf("w", "a")
	s.create(old, widgetOf("w", ""))
	pods := &frozenWatch{resource: "pods"}
	var steps journal
	mgr := s.act(actor(func(ctx context.Context, _ *widget, read actingReader) (actions, error) {
		pod, err := read.GetPod(ctx, client.ObjectKey{Name: "a"})
		if err != nil {
			return nil, err
		}
		answerer, err := reconcile.Poll(ctx, "who", time.Hour, func(context.Context) (string, error) {
			if pod.UID != old.UID {
				return "the new pod", nil
			}
			pods.frozen.Store(true)
			return "the old pod", s.replacePod(podOf("w", "a"))
		})
		return actions{steps.once("promote " + answerer)}, err
	}), reconciletest.Intercept(pods.intercept))
	mgr.Converges(t, s.isReady("w"))
	s.must(steps.is("promote the new pod")())
}

func TestNothingFromOutsideShowsTheValueOfASecret(t *testing.T) {
	s := newSpace(t)
	const password = `hunter2 <&> "x"`
	s.create(secret("login", password), podOf("w", "a"))
	reasons := map[string]string{
		"do": operator.ReasonActionFailed, "poll": operator.ReasonActionFailed, "panic": operator.ReasonActionFailed,
		"wait": "Refused", "patch": "Patched",
	}
	for name := range reasons {
		s.create(widgetOf(name, ""))
	}
	r := actor(func(ctx context.Context, w *widget, read actingReader) (actions, error) {
		login, err := read.GetSecret(ctx, client.ObjectKey{Name: "login"})
		if err != nil {
			return nil, err
		}
		value := string(login.Data["password"])
		refusal := fmt.Errorf("\xff login with %q was refused%s", value, strings.Repeat("!", 1<<20))
		switch w.Name {
		case "do":
			return actions{operator.Do("log in", func(context.Context, cluster.Cluster) error { return refusal })}, nil
		case "poll":
			return reconcile.Poll(ctx, value, time.Second, func(context.Context) (actions, error) { return nil, refusal })
		case "panic":
			panic(value)
		case "patch":
			pod, err := read.GetPod(ctx, client.ObjectKey{Name: "a"})
			annotate := func(pod *corev1.Pod) { pod.Annotations = map[string]string{"login": value} }
			return actions{operator.Patch(pod, annotate), operator.Wait("Patched", value)}, err
		}
		return actions{operator.Wait("Refused", value)}, nil
	})
	shown := s.planActing(r)
	mgr := s.act(r)
	for name, reason := range reasons {
		reconciletest.Eventually(t, s.says(name, reason, "(hidden)"))
	}
	reconciletest.Eventually(t, allOf(s.hasEvent("log in: "), s.hasEvent("patch Pod"), s.logs(mgr, "has expired")))
	all := shown.stdout + shown.stderr + mgr.Log() + s.Kubectl(t, "get", "widgets,events", "-n", s.namespace, "-o", "json")
	if _, after, found := strings.Cut(all, "hunter2"); found {
		t.Errorf("the password is shown, followed by %.200s", after)
	}
	if strings.Contains(all, strings.Repeat("!", 400)) {
		t.Error("the error is not shortened")
	}
}
