package operator_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func job(name, image string) *batchv1.Job {
	pod := podTemplate(name, image)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: named(name), Spec: batchv1.JobSpec{Template: pod}}
}

// withDeleteHooks renders a ConfigMap, and two hooks whose image is in the Secret "input".
var withDeleteHooks render = func(ctx context.Context, w *widget, read reader) (objects, error) {
	if w.Labels["empty"] != "" {
		return objects{}, operator.ErrNoDependents
	}
	input, err := read.GetSecret(ctx, client.ObjectKey{Name: "input"})
	if err != nil {
		return objects{}, err
	}
	image := string(input.Data["password"])
	return objects{
		ConfigMaps: []*corev1.ConfigMap{configMap("data", "")},
		Jobs:       []*batchv1.Job{apply.Hook(apply.PreDelete, job("before", image)), apply.Hook(apply.PostDelete, job("after", image))},
	}, nil
}

// withHooksDue returns a Widget that is ready under withDeleteHooks, and its operator.
func (s space) withHooksDue() (*widget, *reconciletest.Manager) {
	w := &widget{ObjectMeta: named("w")}
	s.create(w, secret("input", "backup"))
	mgr := s.run(withDeleteHooks)
	reconciletest.Eventually(s.t, s.says("w", apply.ReasonReady, ""))
	return w, mgr
}

func (s space) exists(name string, obj client.Object) func() error {
	return func() error { return s.get(name, obj) }
}

func (s space) gone(obj client.Object) func() error {
	obj.SetNamespace(s.namespace)
	return func() error { return reconciletest.Gone(s.t.Context(), s.Client, obj) }
}

func (s space) hasEvent(words string) func() error {
	return func() error {
		var events eventsv1.EventList
		err := s.Client.List(s.t.Context(), &events, client.InNamespace(s.namespace))
		for _, event := range events.Items {
			if strings.Contains(event.Note, words) {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("none of %d Events says %q", len(events.Items), words))
	}
}

func TestRenderedDeleteHooksRunAroundTheTeardown(t *testing.T) {
	s := newSpace(t)
	w, mgr := s.withHooksDue()
	mgr.Stop()
	input := secret("input", "")
	input.Namespace = s.namespace
	s.must(errors.Join(s.gone(job("before", ""))(), s.Client.Delete(t.Context(), input), s.Client.Delete(t.Context(), w)))
	mgr = mgr.Restart(t)
	reconciletest.Eventually(t, s.hasEvent("/input does not exist"))

	s.create(secret("input", "backup:2"))
	var before, again batchv1.Job
	reconciletest.Eventually(t, s.exists("before", &before))
	mgr.Restart(t).Resync(t)
	s.must(errors.Join(s.get("before", &again), s.holds("data", "")(), s.gone(job("after", ""))()))
	if image := again.Spec.Template.Spec.Containers[0].Image; again.UID != before.UID || image != "backup:2" {
		t.Errorf("the hook %s became %s, with the image %s", before.UID, again.UID, image)
	}

	s.must(reconciletest.CompleteJob(t.Context(), s.Client, s.key("before")))
	reconciletest.Eventually(t, s.exists("after", &batchv1.Job{}))
	s.must(errors.Join(s.gone(configMap("data", ""))(), s.get("w", w), reconciletest.CompleteJob(t.Context(), s.Client, s.key("after"))))
	reconciletest.Eventually(t, s.gone(w))
}

func TestFailedDeleteHookSaysHowToSkipIt(t *testing.T) {
	s := newSpace(t)
	w, _ := s.withHooksDue()
	reconciletest.PlayNodes(t, s.Cluster, s.namespace).Fail(reconciletest.Named("before"))
	s.must(s.Client.Delete(t.Context(), w))
	reconciletest.Eventually(t, s.hasEvent(apply.SkipDeleteHooksAnnotation))
	s.must(s.holds("data", "")())
	s.patch(w, `{"metadata": {"annotations": {"`+apply.SkipDeleteHooksAnnotation+`": "true"}}}`)
	reconciletest.Eventually(t, s.gone(w))
}

func TestDeleteHooksAreSkipped(t *testing.T) {
	t.Parallel()
	t.Run("for an owner that orphans", func(t *testing.T) {
		s := newSpace(t)
		w, mgr := s.withHooksDue()
		s.must(s.Client.Delete(t.Context(), w, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
		mgr.Converges(t, func() error { // There is no garbage collector to remove the last one.
			if err := s.get("w", w); err != nil || len(w.Finalizers) != 1 {
				return errors.Join(err, fmt.Errorf("the finalizers are %q", w.Finalizers))
			}
			return nil
		})
		s.must(errors.Join(s.holds("data", "")(), s.gone(job("before", ""))()))
	})
	t.Run("in a namespace that is being deleted", func(t *testing.T) {
		s := newSpace(t)
		w, _ := s.withHooksDue()
		input := secret("input", "")
		input.Namespace = s.namespace
		for _, obj := range []client.Object{&corev1.Namespace{ObjectMeta: named(s.namespace)}, input, w} {
			s.must(s.Client.Delete(t.Context(), obj))
		}
		reconciletest.Eventually(t, s.gone(w))
	})
	t.Run("for an owner with no dependents", func(t *testing.T) {
		s := newSpace(t)
		w, mgr := s.withHooksDue()
		mgr.Stop()
		s.patch(w, `{"metadata": {"labels": {"empty": "yes"}}}`)
		s.must(s.Client.Delete(t.Context(), w))
		mgr.Restart(t)
		reconciletest.Eventually(t, s.gone(w))
		s.must(s.gone(job("before", ""))())
	})
}

func TestOwnerWithNoDeleteHookHasNoFinalizer(t *testing.T) {
	s := newSpace(t)
	w := &widget{ObjectMeta: named("w")}
	s.create(w)
	s.run(copies).Converges(t, s.says("w", apply.ReasonReady, ""))
	if s.must(s.get("w", w)); len(w.Finalizers) > 0 {
		t.Errorf("it has %q", w.Finalizers)
	}
}

func TestDeleteHooksOfTheOptionsRunAlthoughNoneIsRendered(t *testing.T) {
	s := newSpace(t)
	w, options := &widget{ObjectMeta: named("w")}, s.options()
	options.Apply.DeleteHooks = func(context.Context, client.Object) ([]client.Object, error) {
		return []client.Object{apply.Hook(apply.PreDelete, job("own", "backup"))}, nil
	}
	s.create(w)
	s.Run(t, testv1ctrl.NewWidgetController(copies, options).Setup, reconciletest.InNamespaces(s.namespace))
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
	s.must(s.Client.Delete(t.Context(), w))
	reconciletest.Eventually(t, s.exists("own", &batchv1.Job{}))
}
