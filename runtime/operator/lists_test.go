package operator_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	actingctrl "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/acting/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// describesPods renders a ConfigMap that names the Widget's pods and their images, unless the Widget's text is "stop".
var describesPods actingRender = func(ctx context.Context, w *widget, read actingReader) (actingObjects, error) {
	if w.Spec.Text == "stop" {
		return oneConfigMap(ctx, w, read)
	}
	pods, err := read.ListPods(ctx, client.MatchingLabels{"app": w.Name})
	var text []string
	for _, pod := range pods {
		text = append(text, pod.Name+"="+pod.Spec.Containers[0].Image)
	}
	return actingObjects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Name, strings.Join(text, " "))}}, err
}

const newImage = `{"spec": {"containers": [{"name": "app", "image": "app:2"}]}}`

// wakeUps counts how often an input has woken an owner.
func (s space) wakeUps(mgr *reconciletest.Manager, owner string) int {
	return strings.Count(mgr.Log(), `"owner"="`+s.namespace+"/"+owner+`" "input"=`)
}

func TestListWakesJustTheOwnersWhoseResultChanged(t *testing.T) {
	t.Parallel()
	for name, watchIsDown := range map[string]bool{"while watching": false, "during an outage": true} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			var before []func() error
			for _, owner := range []string{"grown", "changed", "left", "shrunk", "untouched"} {
				s.create(podOf(owner, owner), widgetOf(owner, ""))
				before = append(before, s.holds(owner, owner+"=app:1"))
			}
			pods := &outage{resource: "pods"}
			mgr := s.act(describesPods, reconciletest.Intercept(pods.intercept))
			mgr.Converges(t, allOf(before...))

			end := func() {}
			if watchIsDown {
				end = pods.begin()
			}
			s.create(podOf("nobody", "stranger"), podOf("grown", "added"))
			s.patch(podOf("", "changed"), newImage)
			s.patch(podOf("", "left"), `{"metadata": {"labels": {"app": "nobody"}}}`)
			s.remove(podOf("", "shrunk"))
			end()
			after := allOf(
				s.holds("grown", "added=app:1 grown=app:1"), s.holds("changed", "changed=app:2"),
				s.holds("left", ""), s.holds("shrunk", ""), s.holds("untouched", "untouched=app:1"),
			)
			reconciletest.Eventually(t, after) // Converges would give every owner a pass.
			mgr.Converges(t, after)
			if s.wakeUps(mgr, "changed") == 0 || s.wakeUps(mgr, "untouched") > 0 {
				t.Errorf("the changed owner was woken %d times, and the untouched one %d times",
					s.wakeUps(mgr, "changed"), s.wakeUps(mgr, "untouched"))
			}
		})
	}
}

func TestOwnersThatStartTogetherShareOneListAndMissNoChange(t *testing.T) {
	s := newSpace(t)
	const owners, podsOfEach = 30, 3
	listing := func(image string) func() error {
		var checks []func() error
		for i := range owners {
			owner := fmt.Sprint("w", i)
			checks = append(checks, s.holds(owner, fmt.Sprintf("%[1]s-0=%s %[1]s-1=app:1 %[1]s-2=app:1", owner, image)))
		}
		return allOf(checks...)
	}
	for i := range owners {
		owner := fmt.Sprint("w", i)
		s.create(widgetOf(owner, ""))
		for pod := range podsOfEach {
			s.create(podOf(owner, fmt.Sprint(owner, "-", pod)))
		}
	}
	getsOfPods := func(mgr *reconciletest.Manager) int {
		isOther := func(r reconciletest.Request) bool { return !strings.Contains(r.Path, "/pods/") }
		return len(slices.DeleteFunc(mgr.Requests(reconciletest.Read), isOther))
	}
	mgr := s.act(describesPods)
	mgr.Converges(t, listing("app:1"))
	mgr = mgr.Restart(t)
	mgr.Converges(t, listing("app:1"))
	if gets := getsOfPods(mgr); gets >= owners*podsOfEach {
		t.Errorf("a restart got %d pods one by one", gets)
	}
	mgr.Stop()

	// Pods change between the server's answer to the shared list, and its arrival.
	var changing sync.Once
	mgr = s.act(describesPods, reconciletest.Intercept(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		response, err := send()
		if r.Class == reconciletest.Read && strings.HasSuffix(r.Path, "/pods") && err == nil && response.Request.URL.Query().Get("labelSelector") != "" {
			changing.Do(func() {
				for i := range owners {
					s.patch(podOf("", fmt.Sprint("w", i, "-0")), newImage)
				}
			})
		}
		return response, err
	}))
	reconciletest.Eventually(t, listing("app:2"))
	mgr.Quiet(t)
}

func TestListThatIsNoLongerMadeWakesNobody(t *testing.T) {
	s := newSpace(t)
	s.create(podOf("w", "a"), podOf("witness", "b"), widgetOf("w", ""), widgetOf("witness", ""))
	mgr := s.act(describesPods)
	reconciletest.Eventually(t, s.holds("w", "a=app:1"))
	s.patch(widgetOf("w", ""), `{"spec": {"text": "stop"}}`)
	mgr.Converges(t, s.holds("w", "stop"))

	s.patch(podOf("", "a"), newImage)
	s.patch(podOf("", "b"), newImage)
	reconciletest.Eventually(t, s.holds("witness", "b=app:2")) // The watch delivers in order.
	if n := s.wakeUps(mgr, "w"); n > 0 {
		t.Errorf("the owner was woken %d times", n)
	}
}

func TestListThatCannotBeMadePrunesNothing(t *testing.T) {
	t.Parallel()
	var onePerPod actingRender = func(ctx context.Context, _ *widget, read actingReader) (actingObjects, error) {
		pods, err := read.ListPods(ctx)
		if err == nil && len(pods) == 0 {
			t.Error("the list is empty")
		}
		all := actingObjects{ConfigMaps: []*corev1.ConfigMap{configMap("always", "")}}
		for _, pod := range pods {
			all.ConfigMaps = append(all.ConfigMaps, configMap(pod.Name, ""))
		}
		return all, err
	}
	for name, test := range map[string]struct {
		path  string
		hangs bool
	}{
		"its watch fails":          {path: "/pods"},
		"its watch has not synced": {path: "/pods", hangs: true},
		"an item cannot be read":   {path: "/pods/a"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			s.create(podOf("w", "a"), widgetOf("w", ""))
			mgr := s.act(onePerPod)
			reconciletest.Eventually(t, s.isReady("w"))
			mgr.Stop()

			broken, mend := context.WithCancel(t.Context())
			defer mend()
			var hanging journal
			mgr = s.act(onePerPod, reconciletest.Intercept(
				func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
					if broken.Err() != nil || !strings.HasSuffix(r.Path, test.path) {
						return send()
					}
					if test.hangs {
						hanging.add(r.Path)
						<-broken.Done()
						return send()
					}
					return reconciletest.ServerError(), nil
				}))
			reconciletest.Eventually(t, func() error {
				if len(hanging.entries()) > 0 { // The list fails only after a minute.
					return nil
				}
				return s.says("w", operator.ReasonRenderFailed, "list Pod")()
			})
			mend()
			mgr.Converges(t, allOf(s.isReady("w"), s.holds("a", "")))
			for _, r := range mgr.Requests(reconciletest.Write) {
				if strings.Contains(r.Path, "configmaps") {
					t.Errorf("the operator sent %s", r)
				}
			}
		})
	}
}

func TestListIsTheSameUnderEveryCommandAndInMemory(t *testing.T) {
	s := newSpace(t)
	const want = "a=app:1 b=app:1 c=app:1"
	w, elsewhere := widgetOf("w", ""), podOf("w", "elsewhere")
	all := []client.Object{podOf("w", "c"), podOf("other", "d"), podOf("w", "a"), podOf("w", "b"), w}
	s.create(all...)
	space{s.Cluster, t, s.Namespace(t)}.create(elsewhere)
	all = append(all, elsewhere)

	mgr := s.act(describesPods)
	reconciletest.Eventually(t, allOf(s.holds("w", want), s.isReady("w")))
	mgr.Stop()
	s.planActing(describesPods).expect(t, 0, "1 unchanged")

	var documents []string
	for _, obj := range all {
		kind, err := s.Client.GroupVersionKindFor(obj)
		s.must(err)
		obj.GetObjectKind().SetGroupVersionKind(kind)
		text, err := yaml.Marshal(obj)
		s.must(err)
		documents = append(documents, string(text))
	}
	controller := actingctrl.NewWidgetController(describesPods, operator.Options{})
	execute(t, strings.Join(documents, "---\n"), []string{"render", "-"}, controller).expect(t, 0, "text: "+want+"\n")

	rendered, err := describesPods(t.Context(), w, actingctrl.NewInMemoryWidgetReader(w, all...))
	if got := rendered.ConfigMaps[0].Data["text"]; err != nil || got != want {
		t.Errorf("in memory the list is %q, %v; want %q", got, err, want)
	}
}

func TestBadListSaysWhatToWrite(t *testing.T) {
	s := newSpace(t)
	s.create(widgetOf("fields", ""), widgetOf("undeclared", ""))
	mgr := s.act(actingRender(func(ctx context.Context, w *widget, read actingReader) (actingObjects, error) {
		if w.Name == "undeclared" {
			return actingObjects{}, reconcile.List(ctx, &corev1.ServiceList{})
		}
		_, err := read.ListPods(ctx, client.MatchingFields{"spec.nodeName": "a"})
		return actingObjects{}, err
	}))
	mgr.Converges(t, allOf(
		s.says("fields", operator.ReasonRenderFailed, "select by labels, and filter the result"),
		s.says("undeclared", operator.ReasonRenderFailed, "add Service to `reads` of Widget in codegen.yaml"),
	))
}
