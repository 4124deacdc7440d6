package operator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	actingctrl "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/acting/generated/testv1ctrl"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// electsAndTrims makes the Widget's first pod its primary, and deletes its other pods.
var electsAndTrims actor = func(ctx context.Context, w *widget, read actingReader) (actions, error) {
	pods, err := read.ListPods(ctx, client.MatchingLabels{"app": w.Name})
	if err != nil {
		return nil, err
	}
	if len(pods) == 0 {
		return actions{operator.Wait("NoPods", "there is no pod")}, nil
	}
	all := actions{
		operator.Patch(pods[0], func(pod *corev1.Pod) { pod.Labels["role"] = "primary" }),
		operator.Patch(pods[0], func(pod *corev1.Pod) { pod.Labels["elected"], pod.Status.Message = "yes", "elected" }),
	}
	for _, pod := range pods[1:] {
		all = append(all, operator.Delete(pod))
	}
	return all, nil
}

func TestListedPodsArePatchedAndDeleted(t *testing.T) {
	s := newSpace(t)
	s.create(podOf("w", "a"), podOf("w", "b"), podOf("other", "c"), widgetOf("w", ""))
	mgr := s.act(electsAndTrims)

	var primary corev1.Pod
	mgr.Converges(t, allOf(s.isReady("w"), s.gone(podOf("w", "b")), s.exists("a", &primary)))
	if primary.Labels["role"] != "primary" || primary.Status.Message != "elected" {
		t.Errorf("the pod has the labels %v and the message %q", primary.Labels, primary.Status.Message)
	}
	deleted := "delete Pod " + s.namespace + "/b"
	s.must(allOf(s.exists("c", &corev1.Pod{}), s.hasEvent(deleted), s.logs(mgr, "Took an action", deleted))())
	if strings.Contains(mgr.Log(), "what it was derived from has changed") {
		t.Error("the second patch of a pod was not locked to the version that the first left")
	}
	if !countsAction(t, "Delete", "success") {
		t.Error("no metric counts the deletion")
	}

	s.remove(&primary)
	mgr.Converges(t, s.says("w", "NoPods", "there is no pod"))
}

func countsAction(t *testing.T, stepType, result string) bool {
	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var values []string
			for _, label := range metric.GetLabel() {
				values = append(values, label.GetValue())
			}
			if family.GetName() == "reconciler_gen_actions_total" && slices.Equal(values, []string{"widget", result, stepType}) {
				return metric.GetCounter().GetValue() > 0
			}
		}
	}
	return false
}

func TestEveryVerbThatActionsAddToTheRoleIsNeeded(t *testing.T) {
	t.Parallel()
	tryRights(t, actingRole, func(s space, rights []rbacv1.PolicyRule) string {
		w := widgetOf("w", "")
		s.create(podOf("w", "a"), podOf("w", "b"), w)
		controller := actingctrl.NewWidgetController(electsAndTrims, operator.Options{})
		return s.runWith(rights, controller, func(plans func() error) []step {
			return []step{{nil, allOf(s.isReady("w"), s.gone(podOf("w", "b")))}, {nil, plans}}
		})
	}, "pods", "pods/status")
}

func TestEveryVerbThatAMissingKindAddsToTheRoleIsNeeded(t *testing.T) {
	t.Parallel()
	var awaitsKind actor = func(ctx context.Context, _ *widget, read actingReader) (actions, error) {
		_, err := read.ListCertificates(ctx)
		if meta.IsNoMatchError(err) {
			return actions{operator.Wait("NoKind", "certificates are not served")}, nil
		}
		return nil, err
	}
	tryRights(t, actingRole, func(s space, rights []rbacv1.PolicyRule) string {
		s.create(widgetOf("w", ""))
		return s.runWith(rights, actingctrl.NewWidgetController(awaitsKind, operator.Options{}), func(func() error) []step {
			return []step{{nil, s.says("w", "NoKind", "")}}
		})
	}, "customresourcedefinitions")
}

func TestPodThatChangedSinceItWasReadIsUntouched(t *testing.T) {
	t.Parallel()
	spared := func() *corev1.Pod {
		pod := podOf("w", "a")
		pod.Labels["role"] = "spared"
		return pod
	}
	interferences := map[string]func(space) error{
		"replaced": func(s space) error { return s.replacePod(spared()) },
		"changed": func(s space) error {
			pod := spared()
			pod.Namespace = s.namespace
			return s.Client.Patch(s.t.Context(), pod, client.MergeFrom(podOf("w", "a")))
		},
	}
	steps := map[string]func(*corev1.Pod) operator.Action{
		"Delete": func(pod *corev1.Pod) operator.Action { return operator.Delete(pod) },
		"Patch": func(pod *corev1.Pod) operator.Action {
			return operator.Patch(pod, func(pod *corev1.Pod) { pod.Labels["role"] = "primary" })
		},
		"Patch of the status": func(pod *corev1.Pod) operator.Action {
			return operator.Patch(pod, func(pod *corev1.Pod) { pod.Status.Message = "primary" })
		},
	}
	for how, interfere := range interferences {
		for name, stepOn := range steps {
			t.Run(name+", "+how, func(t *testing.T) {
				s := newSpace(t)
				s.create(podOf("w", "a"), widgetOf("w", ""))
				pods := &frozenWatch{resource: "pods"}
				var later journal
				s.act(actor(func(ctx context.Context, _ *widget, read actingReader) (actions, error) {
					pod, err := read.GetPod(ctx, client.ObjectKey{Name: "a"})
					if err != nil || pod.Labels["role"] != "" {
						return nil, err
					}
					pods.frozen.Store(true)
					return actions{stepOn(pod), later.do("go on")}, interfere(s)
				}), reconciletest.Intercept(pods.intercept))

				reconciletest.Eventually(t, s.isReady("w"))
				var pod corev1.Pod
				s.must(allOf(s.podHasRole("a", "spared"), s.exists("a", &pod), later.is(), s.hasWarnings())())
				if pod.Status.Message != "" {
					t.Error("the pod's status was patched")
				}
			})
		}
	}
}

func TestConflictOverAnUnchangedPodIsAFailure(t *testing.T) {
	s := newSpace(t)
	s.create(podOf("w", "a"), widgetOf("w", ""))
	s.act(electsAndTrims, reconciletest.Intercept(
		func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if r.Class != reconciletest.Write || !strings.Contains(r.Path, "/pods/") {
				return send()
			}
			const refusal = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 409, ` +
				`"reason": "Conflict", "message": "a webhook says no"}`
			return &http.Response{
				StatusCode: http.StatusConflict, Header: http.Header{"Content-Type": {"application/json"}},
				Body: io.NopCloser(strings.NewReader(refusal)),
			}, nil
		}))
	reconciletest.Eventually(t, s.says("w", operator.ReasonActionFailed, "a webhook says no"))
}

func TestMistakenActionSaysWhatToDoAlthoughTheServerWouldAllowIt(t *testing.T) {
	s := newSpace(t)
	advice := map[string]string{
		"patch":     "add Secret to `patches` of Widget in codegen.yaml",
		"delete":    "add Secret to `deletes` of Widget in codegen.yaml",
		"dependent": "change it in the renderer",
		"unread":    "pass the object as the reader returned it",
		"reason":    "must be one word",
	}
	s.create(secret("other", "a"), podOf("w", "a"))
	for name := range advice {
		s.create(widgetOf(name, "text"))
	}
	var steps journal
	r := actor(func(ctx context.Context, w *widget, read actingReader) (actions, error) {
		other, errOther := read.GetSecret(ctx, client.ObjectKey{Name: "other"})
		own, errOwn := read.GetConfigMap(ctx, client.ObjectKey{Name: w.Name})
		mistake := map[string]operator.Action{
			"patch":     operator.Patch(other, func(s *corev1.Secret) { s.Data = nil }),
			"delete":    operator.Delete(other),
			"dependent": operator.Patch(own, func(c *corev1.ConfigMap) { c.Data = nil }),
			"unread":    operator.Delete(podOf("w", "a")),
			"reason":    operator.Wait("two words", ""),
		}[w.Name]
		return actions{steps.do("come first"), mistake}, errors.Join(errOther, errOwn)
	})
	mgr := s.Run(t, actingctrl.NewWidgetController(r, s.options()).Setup, reconciletest.InNamespaces(s.namespace))
	checks := []func() error{steps.is(), s.exists("other", &corev1.Secret{}), s.holds("dependent", "text"), s.exists("a", &corev1.Pod{})}
	for name, words := range advice {
		checks = append(checks, s.says(name, operator.ReasonActionFailed, words))
	}
	mgr.Converges(t, allOf(checks...))
}

type mistypedActor struct{ actingRender }

func (mistypedActor) WidgetActions(context.Context, *widget) (actions, error) { return nil, nil }

func TestActionsMethodWithAWrongSignatureIsAnError(t *testing.T) {
	err := actingctrl.NewWidgetController(mistypedActor{oneConfigMap}, operator.Options{}).Setup(t.Context(), nil)
	expectWords(t, fmt.Sprint(err), "WidgetActions", "WidgetReader")
}

func TestTroubledStepBacksOffAndDependentsAreStillRepaired(t *testing.T) {
	t.Parallel()
	call := func(do func() error) func(*corev1.Pod) operator.Action {
		return func(*corev1.Pod) operator.Action {
			return operator.Do("promote", func(context.Context, cluster.Cluster) error { return do() })
		}
	}
	for name, test := range map[string]struct {
		step     func(*corev1.Pod) operator.Action
		words    string
		succeeds bool
	}{
		"it fails":         {step: call(func() error { return errors.New("refused") }), words: "promote: refused"},
		"it panics":        {step: call(func() error { panic("oops") }), words: "promote: panic: oops"},
		"it has no effect": {step: call(func() error { return nil }), words: "promote: it is asked for again", succeeds: true},
		"it patches in the time": {
			step: func(pod *corev1.Pod) operator.Action {
				return operator.Patch(pod, func(p *corev1.Pod) { p.Labels["at"] = fmt.Sprint(time.Now().UnixNano()) })
			},
			words: "it is asked for again", succeeds: true,
		},
		"it is a long patch that is invalid": {
			step: func(pod *corev1.Pod) operator.Action {
				return operator.Patch(pod, func(p *corev1.Pod) { p.Spec.Hostname = strings.Repeat("x", 5000) })
			},
			words: "is invalid",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			s.create(podOf("w", "a"), widgetOf("w", "text"))
			var later journal
			began := time.Now()
			mgr := s.act(actor(func(ctx context.Context, _ *widget, read actingReader) (actions, error) {
				pod, err := read.GetPod(ctx, client.ObjectKey{Name: "a"})
				return actions{test.step(pod), later.once("go on")}, err
			}))
			troubled := s.says("w", operator.ReasonActionFailed, test.words)
			reconciletest.Eventually(t, troubled)
			s.patch(configMap("w", ""), `{"data": {"text": "defaced"}}`)
			reconciletest.Eventually(t, s.holds("w", "text"))

			// Two pauses, of one second and of two, come before this attempt.
			line, attempts := "An action failed", 3
			if test.succeeds {
				line, attempts = "Took an action", 8 // That counts the step that goes on.
			}
			reconciletest.Eventually(t, func() error {
				if got := strings.Count(mgr.Log(), line); got < attempts {
					return fmt.Errorf("there were %d attempts", got)
				}
				return nil
			})
			if took := time.Since(began); took < 3*time.Second {
				t.Errorf("%d attempts took only %s", attempts, took)
			}
			reconciletest.Eventually(t, allOf(troubled, s.hasWarnings(operator.ReasonActionFailed)))
			if !test.succeeds {
				s.must(later.is()())
			}
		})
	}
}

func TestManyStepsInARowAreNotTakenForAFightOverStatus(t *testing.T) {
	s := newSpace(t)
	s.create(podOf("w", "a"), widgetOf("w", ""))
	s.act(electsAndTrims)
	for i := range 8 {
		surplus := podOf("w", fmt.Sprint("b", i))
		s.create(surplus)
		reconciletest.Eventually(t, s.gone(surplus))
		reconciletest.Eventually(t, s.isReady("w"))
	}
	s.must(s.hasWarnings()())
}

func TestNoStepStartsForAnOwnerThatIsNotAsItWasRead(t *testing.T) {
	t.Parallel()
	patched := func(patch string) func(space, *widget) error {
		return func(s space, w *widget) error {
			return s.Client.Patch(s.t.Context(), w, client.RawPatch(types.MergePatchType, []byte(patch)))
		}
	}
	deleted := func(s space, w *widget) error { return s.Client.Delete(s.t.Context(), w) }
	for name, interfere := range map[string]func(space, *widget) error{
		"changed": patched(`{"spec": {"text": "new"}}`),
		"paused":  patched(pause),
		"gone":    deleted,
		"terminating": func(s space, w *widget) error {
			return errors.Join(patched(`{"metadata": {"finalizers": ["example.com/hold"]}}`)(s, w), deleted(s, w))
		},
		"replaced": func(s space, w *widget) error {
			successor := widgetOf(w.Name, "")
			successor.Namespace = s.namespace
			return errors.Join(deleted(s, w), s.Client.Create(s.t.Context(), successor))
		},
		"further in its procedure": func(s space, w *widget) error {
			patch := client.RawPatch(types.MergePatchType, []byte(`{"status": {"step": "done"}}`))
			return s.Client.Status().Patch(s.t.Context(), w, patch)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			s.create(widgetOf("w", ""))
			var asked atomic.Bool
			var steps, interfered journal
			mgr := s.act(actor(func(_ context.Context, w *widget, _ actingReader) (actions, error) {
				if asked.Swap(true) {
					return nil, nil
				}
				interfered.add(fmt.Sprint(interfere(s, w.DeepCopy())))
				return actions{steps.do("promote")}, nil
			}))
			mgr.Converges(t, interfered.is("<nil>"))
			s.must(steps.is()())
		})
	}
}

func TestNoStepStartsOnceTheLeaseIsLost(t *testing.T) {
	s := newSpace(t)
	s.create(widgetOf("w", ""))
	var steps, passes journal
	controller := actingctrl.NewWidgetController(actor(func(ctx context.Context, _ *widget, _ actingReader) (actions, error) {
		passes.add("asked")
		<-ctx.Done()
		defer passes.add("answered")
		return actions{steps.do("promote")}, nil
	}), s.options())
	config := rest.CopyConfig(s.Config)
	options := manager.Options{
		Scheme: s.Client.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:          cache.Options{DefaultNamespaces: map[string]cache.Config{s.namespace: {}}},
		LeaderElection: true, LeaderElectionID: "acting", LeaderElectionNamespace: s.namespace,
		RenewDeadline: new(5 * time.Second), RetryPeriod: new(500 * time.Millisecond),
	}
	mgr, err := manager.New(config, options)
	s.must(err)
	s.must(controller.Setup(t.Context(), mgr))
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(t.Context()) }()
	reconciletest.Eventually(t, passes.is("asked"))

	s.patch(&coordinationv1.Lease{ObjectMeta: named("acting")},
		`{"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}}`)
	expectWords(t, fmt.Sprint(<-ended), "leader election lost")
	reconciletest.Eventually(t, passes.is("asked", "answered"))

	// By the time that a second operator has come to rest, the first would have taken its step.
	s.act(actor(func(context.Context, *widget, actingReader) (actions, error) {
		return actions{steps.once("lead")}, nil
	})).Converges(t, s.isReady("w"))
	s.must(steps.is("lead")())
}

func TestProcedureEndsTheSameWhereverTheProcessDies(t *testing.T) {
	t.Parallel()
	dieAfterEachStep(t, func(s space, survive func(func(*death) actingctrl.WidgetRenderer, func() error)) {
		s.create(podOf("w", "new"), podOf("w", "old"), widgetOf("w", ""))
		var outside journal
		// switchOver drains the old pod, which nothing shows but its note, and then promotes, labels and deletes.
		switchOver := func(d *death) actingctrl.WidgetRenderer {
			call := func(what string) operator.Action {
				return operator.Do(what, func(context.Context, cluster.Cluster) error {
					return d.step(func() { outside.add(what) })
				})
			}
			return actor(func(ctx context.Context, w *widget, read actingReader) (actions, error) {
				pods, errList := read.ListPods(ctx)
				done, errPoll := reconcile.Poll(ctx, "done", time.Hour, func(context.Context) ([]string, error) {
					return outside.entries(), nil
				})
				if err := errors.Join(errList, errPoll); err != nil {
					return nil, err
				}
				switch {
				case !slices.Contains(done, "drain"):
					w.Status.Step = "switching"
					return actions{call("drain")}, nil
				case w.Status.Step == "switching" && !slices.Contains(done, "promote"):
					return actions{call("promote")}, nil
				case len(pods) == 2:
					label := func(pod *corev1.Pod) { pod.Labels["role"] = "primary" }
					return actions{operator.Patch(pods[0], label), operator.Delete(pods[1])}, nil
				}
				w.Status.Step = "done"
				return nil, nil
			})
		}
		survive(switchOver, s.isReady("w"))
		var w widget
		s.must(allOf(outside.is("drain", "promote"), s.podHasRole("new", "primary"), s.gone(podOf("w", "old")))())
		if s.must(s.get("w", &w)); w.Status.Step != "done" {
			s.t.Errorf("the step is %q", w.Status.Step)
		}
	})
}

func TestActionsFollowWhateverCameOfTheObjects(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace).Fail(reconciletest.Named("migrate"))
	reasons := []string{apply.ReasonHookFailed, operator.ReasonInputMissing, apply.ReasonReady, operator.ReasonRenderFailed}
	objects := func(ctx context.Context, w *widget, read actingReader) (actingObjects, error) {
		switch w.Spec.Text {
		case apply.ReasonHookFailed:
			return actingObjects{Jobs: []*batchv1.Job{apply.Hook(apply.PreSync, job("migrate", "app"))}}, nil
		case operator.ReasonInputMissing:
			_, err := read.GetSecret(ctx, client.ObjectKey{Name: "missing"})
			return actingObjects{}, err
		case operator.ReasonRenderFailed:
			return actingObjects{}, errors.New("it is broken")
		}
		_, _ = read.GetConfigMap(ctx, client.ObjectKey{Name: w.Name}) // The first pass sees that it is missing.
		return oneConfigMap(ctx, w, read)
	}
	var steps journal
	var checks []func() error
	for _, reason := range reasons {
		s.create(widgetOf(strings.ToLower(reason), reason))
		checks = append(checks, s.says(strings.ToLower(reason), reason, ""), s.hasEvent("act beside "+reason))
	}
	s.act(actor(func(ctx context.Context, w *widget, read actingReader) (actions, error) {
		reason := meta.FindStatusCondition(w.Status.Conditions, apply.ConditionReady).Reason
		if reason == apply.ReasonReady {
			_, errGet := read.GetConfigMap(ctx, client.ObjectKey{Name: w.Name})
			listed, errList := read.ListConfigMaps(ctx)
			if ctx.Err() == nil && (errGet != nil || len(listed) != 1) {
				t.Errorf("the pass's own write does not show: %v, %v, %v", errGet, listed, errList)
			}
		}
		return actions{steps.once("act beside " + reason)}, nil
	}).rendering(objects))
	reconciletest.Eventually(t, allOf(checks...))
}

// upgradesByDeleting renders an OnDelete StatefulSet, and deletes the pods of its earlier revisions.
func upgradesByDeleting(image string) actingctrl.WidgetRenderer {
	objects := func(_ context.Context, w *widget, _ actingReader) (actingObjects, error) {
		pod := podTemplate(w.Name, image)
		return actingObjects{StatefulSets: []*appsv1.StatefulSet{{ObjectMeta: named(w.Name), Spec: appsv1.StatefulSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod,
			UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
		}}}}, nil
	}
	return actor(func(ctx context.Context, w *widget, read actingReader) (all actions, _ error) {
		set, errSet := read.GetStatefulSet(ctx, client.ObjectKey{Name: w.Name})
		pods, errPods := read.ListPods(ctx, client.MatchingLabels{"app": w.Name})
		if err := errors.Join(errSet, errPods); err != nil || set.Status.ObservedGeneration != set.Generation {
			return nil, err
		}
		for _, pod := range pods {
			if pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision {
				all = append(all, operator.Delete(pod))
			}
		}
		return all, nil
	}).rendering(objects)
}

func TestBuildWhosePodsCrashStopsAlthoughActionsReplaceThem(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace).Fail(func(obj client.Object) bool {
		pod, ok := obj.(*corev1.Pod)
		return ok && pod.Spec.Containers[0].Image == "bad"
	})
	const owners, places = 5, 2
	for i := range owners {
		s.create(widgetOf(fmt.Sprint("w", i), ""))
	}
	release := func(image string) *reconciletest.Manager {
		options := s.options()
		options.Apply.MaxRollouts = places
		return s.runUnderRole(actingctrl.NewWidgetController(upgradesByDeleting(image), options))
	}
	podsRun := func(image string, want int) func() error {
		return func() error {
			var pods corev1.PodList
			s.must(s.Client.List(t.Context(), &pods, client.InNamespace(s.namespace)))
			others := func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image != image }
			if got := len(slices.DeleteFunc(pods.Items, others)); got != want {
				return fmt.Errorf("%d pods run %s, want %d", got, image, want)
			}
			return nil
		}
	}
	var names []string
	mgr := release("good")
	reconciletest.Eventually(t, allOf(podsRun("good", owners), s.count(owners, apply.ReasonReady, &names)))
	mgr.Stop()

	mgr = release("bad")
	mgr.Converges(t, allOf(
		podsRun("bad", places), podsRun("good", owners-places), s.count(owners-places, apply.ReasonRolloutQueued, &names),
	))
	mgr.Stop()

	release("mended")
	reconciletest.Eventually(t, allOf(podsRun("mended", owners), s.count(owners, apply.ReasonReady, &names)))
}

// everyAction lists, reads the clock, polls, calls, patches, deletes and syncs.
func everyAction(users *directory, steps *journal, polls *atomic.Int64) actor {
	return func(ctx context.Context, w *widget, read actingReader) (actions, error) {
		all, errPods := electsAndTrims(ctx, w, read)
		reconcile.Passed(ctx, w.CreationTimestamp.Add(time.Hour))
		promote, errPoll := reconcile.Poll(ctx, "role", 50*time.Millisecond, func(context.Context) (operator.Action, error) {
			polls.Add(1)
			return steps.once("promote " + w.Name), nil
		})
		return append(all, promote, operator.Sync(users.external(w.Spec.Text))), errors.Join(errPods, errPoll)
	}
}

func TestIdleOperatorPollsAndSendsNoRequest(t *testing.T) {
	s := newSpace(t)
	s.create(podOf("w", "a"), podOf("w", "b"), widgetOf("w", "alice"))
	users, steps, polls := s.directory(), &journal{}, &atomic.Int64{}
	mgr := s.act(everyAction(users, steps, polls))
	mgr.Converges(t, allOf(s.isReady("w"), users.has("alice"), steps.is("promote w")))

	mgr.ClearRequests()
	polls.Store(0)
	reconciletest.Eventually(t, func() error {
		if n := polls.Load(); n < 20 {
			return fmt.Errorf("there were %d polls", n)
		}
		return nil
	})
	if sent := mgr.Requests(); len(sent) > 0 {
		t.Errorf("the operator sent %v", sent)
	}
}

func TestManagerThatMakesDryRunsTakesNoStep(t *testing.T) {
	s := newSpace(t)
	w := widgetOf("w", "alice")
	s.create(podOf("w", "a"), podOf("w", "b"), w)
	users, steps := s.directory(), &journal{}
	r := everyAction(users, steps, &atomic.Int64{})
	dryRun := func(_ *rest.Config, options *manager.Options) { options.Client.DryRun = new(true) }
	tryOut := func(step string) {
		mgr := s.act(r, dryRun)
		reconciletest.Eventually(t, s.logs(mgr, "Would take an action", step))
		mgr.Resync(t)
		mgr.Stop()
		if sent := mgr.Requests(reconciletest.Write, reconciletest.Event); len(sent) > 0 {
			t.Errorf("the operator sent %v", sent)
		}
	}
	tryOut(`create \"alice\"`)
	s.must(allOf(users.has(), steps.is())())

	mgr := s.act(r)
	reconciletest.Eventually(t, allOf(s.isReady("w"), users.has("alice")))
	mgr.Stop()
	s.remove(w)
	tryOut(`delete \"alice\"`)
	s.must(allOf(users.has("alice"), s.exists("w", w))())
}

func TestPlanPrintsTheStepsAndTakesNone(t *testing.T) {
	s := newSpace(t)
	w := widgetOf("w", "alice")
	s.create(podOf("w", "a"), w)
	users, steps := s.directory(), &journal{}
	r := everyAction(users, steps, &atomic.Int64{})
	s.planActing(r).expect(t, 1, "+ create ConfigMap", "* promote w", `* create "alice"`)
	mgr := s.act(r)
	reconciletest.Eventually(t, allOf(s.isReady("w"), users.has("alice")))
	mgr.Stop()
	s.planActing(r).expect(t, 0, "1 unchanged")

	s.remove(podOf("w", "a"))
	s.planActing(r).expect(t, 0, "then NoPods: there is no pod", "0 to change, 0 unchanged, 1 waiting")

	s.create(podOf("w", "b"), podOf("w", "c"))
	users.set("alice", "edited")
	steps = &journal{}
	r = everyAction(users, steps, &atomic.Int64{})
	before := s.Kubectl(t, "get", "widgets,pods", "-n", s.namespace, "-o", "json")
	text := s.planActing(r)
	text.expect(t, 1, "* patch Pod "+s.namespace+`/b with {"metadata":{"labels":{"role":"primary"}}}`,
		"* delete Pod "+s.namespace+"/c", "* promote w", `* update "alice"`, "1 to change")
	if strings.Contains(text.stdout, "no changes") {
		t.Errorf("the plan denies its own steps:\n%s", text.stdout)
	}
	s.planActing(r, "-o", "json").expect(t, 1, `"actions": [`, `"promote w"`, `"state": "Changed"`)
	if s.Kubectl(t, "get", "widgets,pods", "-n", s.namespace, "-o", "json") != before {
		t.Error("the plan has changed the cluster")
	}
	s.must(allOf(steps.is(), users.holds("alice", "edited"))())

	// A name that another owner notes is taken, although the resource is missing.
	s.create(podOf("rival", "d"), widgetOf("rival", "alice"))
	s.must(users.DeleteUser(t.Context(), "alice"))
	s.planActing(r).expect(t, 2, "belongs to Widget "+s.namespace+"/w")
	s.remove(widgetOf("rival", ""))

	s.patch(w, pause)
	s.planActing(r).expect(t, 0, "1 paused")
	s.remove(w)
	s.planActing(r).expect(t, 1, `* delete "alice"`)
}

func TestPlanAsksForActionsWithTheReadyOfItsObjects(t *testing.T) {
	s := newSpace(t)
	s.create(&widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Secret: "missing"}}, widgetOf("plain", ""))
	objects := func(ctx context.Context, w *widget, read actingReader) (actingObjects, error) {
		if w.Spec.Secret == "" {
			return oneConfigMap(ctx, w, read)
		}
		_, err := read.GetSecret(ctx, client.ObjectKey{Name: w.Spec.Secret})
		return actingObjects{}, err
	}
	var steps journal
	s.planActing(actor(func(_ context.Context, w *widget, _ actingReader) (actions, error) {
		return actions{steps.do("act beside " + meta.FindStatusCondition(w.Status.Conditions, "Ready").Reason)}, nil
	}).rendering(objects)).expect(t, 1, "* act beside Ready", "/missing does not exist\n  * act beside InputMissing", "2 to change")
}
