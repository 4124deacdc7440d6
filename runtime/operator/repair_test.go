package operator_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func webService() *corev1.Service {
	return &corev1.Service{ObjectMeta: named("web"), Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": "web"}, Ports: []corev1.ServicePort{{Port: 80}},
	}}
}

func (s space) selects(name string) func() error {
	return func() error {
		var live corev1.Service
		if err := s.get(name, &live); err != nil || live.Spec.Selector["app"] == name {
			return err
		}
		return fmt.Errorf("the Service selects %v", live.Spec.Selector)
	}
}

func TestObjectsWithNoChangeWaitingAreRepairedBehindAnyHold(t *testing.T) {
	t.Parallel()
	// Only the Service and the Deployment "web" are the same in both versions.
	release := func(version string) build {
		return func(*widget) []client.Object {
			objects := []client.Object{
				apply.Hook(apply.PreSync, job("migrate", "migrate:"+version)), deployment("db", "db:"+version),
				apply.Wave(1, webService()), apply.Wave(1, reloadingFrom("app", "login")("web")),
				apply.Wave(1, configMap("config", version)), apply.Wave(1, secret("login", version)),
			}
			if version == "2" {
				objects = append(objects, apply.Wave(1, configMap("added", "")))
			}
			return objects
		}
	}
	for name, test := range map[string]struct {
		obstruct func(*reconciletest.Nodes) (remove func())
		reason   string
	}{
		"a hook fails": {func(n *reconciletest.Nodes) func() { return n.Fail(reconciletest.Named("migrate")) }, apply.ReasonHookFailed},
		"a hook runs":  {func(n *reconciletest.Nodes) func() { return n.Hold(reconciletest.Named("migrate")) }, apply.ReasonProgressing},
		"a wave fails": {func(n *reconciletest.Nodes) func() { return n.Fail(reconciletest.Named("db")) }, apply.ReasonDegraded},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(newSpace(t), "w")
			f.deploy(release("1"))
			f.await(1, apply.ReasonReady)
			test.obstruct(f.nodes)
			f.stop()
			f.patch(webService(), `{"spec": {"selector": {"app": "early"}}}`)
			f.deploy(release("2"))
			f.await(1, test.reason)
			reconciletest.Eventually(t, f.selects("web"))

			f.patch(webService(), `{"spec": {"selector": {"app": "edited"}}}`)
			reconciletest.Eventually(t, f.selects("web"))
			f.must(f.Client.Delete(t.Context(), f.placed(webService())))
			reconciletest.Eventually(t, f.selects("web"))
			f.patch(deployment("web", ""), `{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "edited"}]}}}}`)
			f.mgr.Converges(t, f.running("app", "web"))

			var web appsv1.Deployment
			f.must(errors.Join(f.get("web", &web), f.holds("config", "1")(), f.stores("login", "1")(),
				f.gone(f.placed(configMap("added", "")))(), f.says("w", test.reason, "")()))
			if hasReloaded(&web) {
				t.Error("the Deployment has reloaded before its turn")
			}
		})
	}
}

func TestKindThatCannotBeListedStopsOnlyTheOwnersThatUseIt(t *testing.T) {
	f := newFleet(newSpace(t), "stateful", "stateless")
	release := func(image string) build {
		return func(w *widget) []client.Object {
			if w.Name == "stateful" {
				return []client.Object{statefulSet(w.Name, "db")}
			}
			return []client.Object{deployment(w.Name, image)}
		}
	}
	f.deploy(release("app:1"))
	f.await(2, apply.ReasonReady)

	var mended atomic.Bool
	f.deploy(release("app:2"), reconciletest.Intercept(
		func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if strings.HasSuffix(r.Path, "/statefulsets") && !mended.Load() {
				return reconciletest.ServerError(), nil
			}
			return send()
		}))
	f.create(&widget{ObjectMeta: named("new")})
	reconciletest.Eventually(t, func() error {
		return errors.Join(
			f.says("stateful", apply.ReasonApplyFailed, "list statefulsets")(), f.running("app:2", "new", "stateless")(),
			f.says("stateless", apply.ReasonReady, "")(), f.says("new", apply.ReasonReady, "")())
	})
	mended.Store(true)
	f.await(3, apply.ReasonReady)
}
