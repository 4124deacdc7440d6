package operator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	actingctrl "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/acting/generated/testv1ctrl"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const actingRole = "internal/fixture/acting/config/role.yaml"

type (
	actingReader  = actingctrl.WidgetReader
	actingObjects = actingctrl.WidgetObjects
	actingRender  = actingctrl.WidgetRendererFunc
	actions       = []operator.Action
)

var oneConfigMap actingRender = func(_ context.Context, w *widget, _ actingReader) (actingObjects, error) {
	return actingObjects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Name, w.Spec.Text)}}, nil
}

// An actor renders one ConfigMap, and has the actions that the func returns.
type actor func(ctx context.Context, w *widget, read actingReader) (actions, error)

func (actor) RenderWidget(ctx context.Context, w *widget, read actingReader) (actingObjects, error) {
	return oneConfigMap(ctx, w, read)
}

func (a actor) WidgetActions(ctx context.Context, w *widget, read actingReader) (actions, error) {
	return a(ctx, w, read)
}

// rendering returns a renderer with the actions of a, and other objects.
func (a actor) rendering(objects actingRender) actingctrl.WidgetRenderer {
	return struct {
		actingctrl.WidgetRenderer
		actingctrl.WidgetActor
	}{objects, a}
}

// act starts an operator that has only the generated role.
func (s space) act(r actingctrl.WidgetRenderer, options ...reconciletest.Option) *reconciletest.Manager {
	s.t.Helper()
	return s.runUnderRole(actingctrl.NewWidgetController(r, s.options()), options...)
}

func (s space) runUnderRole(c operator.Controller, options ...reconciletest.Option) *reconciletest.Manager {
	s.t.Helper()
	return s.Run(s.t, c.Setup, append(options, reconciletest.InNamespaces(s.namespace), s.underRole())...)
}

// underRole limits a manager to the generated role, and fails the test if the server forbids a request.
func (s space) underRole() reconciletest.Option {
	if apierrors.IsNotFound(s.get("operator", &corev1.ServiceAccount{})) {
		s.serviceAccount(readRights(s.t, actingRole))
	}
	var forbidden journal
	s.t.Cleanup(func() {
		if requests := forbidden.entries(); len(requests) > 0 {
			s.t.Errorf("the generated role forbids %q", requests)
		}
	})
	witness := func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		response, err := send()
		if err == nil && response.StatusCode == http.StatusForbidden {
			forbidden.add(r.String())
		}
		return response, err
	}
	return func(config *rest.Config, options *manager.Options) {
		config.Impersonate.UserName = "system:serviceaccount:" + s.namespace + ":operator"
		reconciletest.Intercept(witness)(config, options)
	}
}

func (s space) planActing(r actingctrl.WidgetRenderer, args ...string) output {
	args = append([]string{"plan", "--kubeconfig", s.Kubeconfig, "--namespace", s.namespace}, args...)
	return execute(s.t, "", args, actingctrl.NewWidgetController(r, operator.Options{}))
}

func widgetOf(name, text string) *widget {
	return &widget{ObjectMeta: named(name), Spec: testv1.WidgetSpec{Text: text}}
}

func podOf(owner, name string) *corev1.Pod {
	template := podTemplate(owner, "app:1")
	template.Name = name
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

func (s space) remove(obj client.Object, options ...client.DeleteOption) {
	s.t.Helper()
	obj.SetNamespace(s.namespace)
	s.must(s.Client.Delete(s.t.Context(), obj, options...))
}

// replacePod may be called from any goroutine.
func (s space) replacePod(pod *corev1.Pod) error {
	pod.Namespace = s.namespace
	return errors.Join(s.Client.Delete(s.t.Context(), pod.DeepCopy()), s.Client.Create(s.t.Context(), pod))
}

func (s space) isReady(name string) func() error { return s.says(name, apply.ReasonReady, "") }

// podHasRole is a check of a pod's label "role".
func (s space) podHasRole(name, want string) func() error {
	return func() error {
		var pod corev1.Pod
		if err := s.get(name, &pod); err != nil || pod.Labels["role"] != want {
			return errors.Join(err, fmt.Errorf("pod %s has the role %q, want %q", name, pod.Labels["role"], want))
		}
		return nil
	}
}

// hasWarnings is a check that the warning Events have just these reasons.
func (s space) hasWarnings(want ...string) func() error {
	return func() error {
		if got := s.warnings(); !slices.Equal(got, want) {
			return fmt.Errorf("the warnings are %q, want %q", got, want)
		}
		return nil
	}
}

func allOf(checks ...func() error) func() error {
	return func() (err error) {
		for _, check := range checks {
			err = errors.Join(err, check())
		}
		return err
	}
}

// A journal notes what has happened, from any goroutine.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(entry string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, entry)
}

func (j *journal) entries() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

func (j *journal) is(want ...string) func() error {
	return func() error {
		if got := j.entries(); !slices.Equal(got, want) {
			return fmt.Errorf("the journal has %q, want %q", got, want)
		}
		return nil
	}
}

// do returns the step of noting what.
func (j *journal) do(what string) operator.Action {
	return operator.Do(what, func(context.Context, cluster.Cluster) error {
		j.add(what)
		return nil
	})
}

// once returns the step of noting what, unless that has been taken.
func (j *journal) once(what string) operator.Action {
	if slices.Contains(j.entries(), what) {
		return operator.Action{}
	}
	return j.do(what)
}

// A frozenWatch drops what the watch of one resource delivers, once frozen is set, and stays open.
type frozenWatch struct {
	resource string
	frozen   atomic.Bool
}

func (f *frozenWatch) intercept(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
	response, err := send()
	if err == nil && r.Class == reconciletest.Watch && strings.HasSuffix(r.Path, "/"+f.resource) {
		response.Body = frozenBody{response.Body, &f.frozen}
	}
	return response, err
}

type frozenBody struct {
	io.ReadCloser
	frozen *atomic.Bool
}

func (b frozenBody) Read(p []byte) (int, error) {
	for {
		if n, err := b.ReadCloser.Read(p); err != nil || !b.frozen.Load() {
			return n, err
		}
	}
}

// step counts a change outside the cluster as a write. The process may die before it hears that the change was made.
func (d *death) step(change func()) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dead.Load() {
		return errDead
	}
	change()
	if d.writesLeft--; d.writesLeft > 0 {
		return nil
	}
	d.dead.Store(true)
	return errDead
}

// dieAfterEachStep runs scenario once for each write and each step that its operator makes. The scenario calls
// survive, which runs an operator until done holds, and replaces the operator if it dies.
func dieAfterEachStep(
	t *testing.T,
	scenario func(s space, survive func(renderer func(*death) actingctrl.WidgetRenderer, done func() error)),
) {
	for writes, died := 1, true; died && !t.Failed(); writes++ {
		d := &death{writesLeft: writes}
		t.Run(fmt.Sprint("after ", writes), func(t *testing.T) {
			s := sequentialSpace(t)
			scenario(s, func(renderer func(*death) actingctrl.WidgetRenderer, done func() error) {
				first := s.act(renderer(d), reconciletest.Intercept(d.intercept))
				reconciletest.Eventually(t, func() error {
					if d.dead.Load() {
						return nil
					}
					return done()
				})
				first.Stop()
				s.act(renderer(&death{writesLeft: 1 << 30}))
				reconciletest.Eventually(t, done)
			})
		})
		died = d.dead.Load()
		if !died && writes == 1 {
			t.Error("the scenario made no write")
		}
	}
}
