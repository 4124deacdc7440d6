package operator_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	actingctrl "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/acting/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// An actor renders one ConfigMap, and has the actions that the func returns.
type actor func(ctx context.Context, w *widget, read actingctrl.WidgetReader) ([]operator.Action, error)

func (actor) RenderWidget(_ context.Context, w *widget, _ actingctrl.WidgetReader) (actingctrl.WidgetObjects, error) {
	return actingctrl.WidgetObjects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Name, w.Spec.Text)}}, nil
}

func (a actor) WidgetActions(ctx context.Context, w *widget, read actingctrl.WidgetReader) ([]operator.Action, error) {
	return a(ctx, w, read)
}

func (s space) act(r actingctrl.WidgetRenderer) *reconciletest.Manager {
	s.t.Helper()
	return s.Run(s.t, actingctrl.NewWidgetController(r, s.options()).Setup, reconciletest.InNamespaces(s.namespace))
}

func podOf(owner, name string) *corev1.Pod {
	template := podTemplate(owner, "app:1")
	template.Name = name
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

func TestListedPodsArePatchedAndDeleted(t *testing.T) {
	s := newSpace(t)
	s.create(podOf("w", "a"), podOf("w", "b"), podOf("other", "c"), &widget{ObjectMeta: named("w")})
	mgr := s.act(actor(func(ctx context.Context, w *widget, read actingctrl.WidgetReader) ([]operator.Action, error) {
		pods, err := read.ListPods(ctx, client.MatchingLabels{"app": w.Name})
		if err != nil {
			return nil, err
		}
		if len(pods) == 0 {
			return []operator.Action{operator.Wait("NoPods", "there is no pod")}, nil
		}
		actions := []operator.Action{operator.Patch(pods[0], func(pod *corev1.Pod) {
			pod.Labels["role"], pod.Status.Message = "primary", "elected"
		})}
		for _, pod := range pods[1:] {
			actions = append(actions, operator.Delete(pod))
		}
		return actions, nil
	}))

	var primary corev1.Pod
	mgr.Converges(t, func() error {
		return errors.Join(s.says("w", apply.ReasonReady, "")(), s.gone(podOf("w", "b"))(), s.get("a", &primary))
	})
	if primary.Labels["role"] != "primary" || primary.Status.Message != "elected" {
		t.Errorf("the pod has the labels %v and the message %q", primary.Labels, primary.Status.Message)
	}
	s.must(errors.Join(s.get("c", &corev1.Pod{}), s.hasEvent("delete Pod "+s.namespace+"/b")()))

	s.must(s.Client.Delete(t.Context(), &primary))
	mgr.Converges(t, s.says("w", "NoPods", "there is no pod"))
}

// A directory stands in for a system outside the cluster, which holds a value for each name.
type directory struct {
	mu      sync.Mutex
	entries map[string]string
}

func (d *directory) external(kind string, want map[string]string) operator.External[string] {
	edit := func(change func()) error {
		d.mu.Lock()
		defer d.mu.Unlock()
		change()
		return nil
	}
	return operator.External[string]{
		Kind: kind, Want: want, Every: 100 * time.Millisecond,
		Check: func(_ context.Context, name, want string) (exists, upToDate bool, err error) {
			err = edit(func() {
				_, exists = d.entries[name]
				upToDate = d.entries[name] == want
			})
			return exists, upToDate, err
		},
		Put:    func(_ context.Context, name, want string) error { return edit(func() { d.entries[name] = want }) },
		Delete: func(_ context.Context, name string) error { return edit(func() { delete(d.entries, name) }) },
	}
}

func (d *directory) has(names ...string) func() error {
	return func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if got := slices.Sorted(maps.Keys(d.entries)); !slices.Equal(got, names) {
			return fmt.Errorf("the directory has %q, want %q", got, names)
		}
		return nil
	}
}

func TestExternalResourceFollowsItsOwner(t *testing.T) {
	s := newSpace(t)
	users := &directory{entries: map[string]string{"stranger": ""}}
	w := &widget{ObjectMeta: named("w")}
	w.Spec.Text = "first"
	s.create(w)
	mgr := s.act(actor(func(_ context.Context, w *widget, _ actingctrl.WidgetReader) ([]operator.Action, error) {
		return []operator.Action{operator.Sync(users.external("user of "+s.namespace, map[string]string{w.Spec.Text: "x"}))}, nil
	}))
	mgr.Converges(t, func() error { return errors.Join(s.says("w", apply.ReasonReady, "")(), users.has("first", "stranger")()) })

	s.patch(w, `{"spec": {"text": "stranger"}}`)
	mgr.Converges(t, func() error { return errors.Join(s.says("w", apply.ReasonNameTaken, "")(), users.has("first", "stranger")()) })

	s.patch(w, `{"spec": {"text": "second"}}`)
	mgr.Converges(t, func() error { return errors.Join(s.says("w", apply.ReasonReady, "")(), users.has("second", "stranger")()) })

	s.must(s.Client.Delete(t.Context(), w))
	reconciletest.Eventually(t, s.gone(w))
	s.must(errors.Join(users.has("stranger")(), s.gone(configMap("w", ""))()))
}
