package operator_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/mock/gomock"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1mock"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestOwnerFollowsTheSecretThatItReads(t *testing.T) {
	s := newSpace(t)
	var passes atomic.Int64
	mgr := s.run(render(func(ctx context.Context, w *widget, read reader) (objects, error) {
		passes.Add(1)
		return copies(ctx, w, read)
	}))
	copied := func(password string) func() error {
		return func() error {
			var stored corev1.Secret
			if err := s.get("w-copy", &stored); err != nil || string(stored.Data["password"]) != password {
				return fmt.Errorf("the copy holds %q, want %q; error: %w", stored.Data, password, err)
			}
			return nil
		}
	}
	expectPasses := func(when string, want int64) {
		t.Helper()
		time.Sleep(500 * time.Millisecond) // A retry would come after 5 ms.
		if got := passes.Swap(0); got != want {
			t.Errorf("%s there were %d passes, want %d", when, got, want)
		}
	}
	missing := s.says("w", operator.ReasonInputMissing, "spec.secret: Secret "+s.namespace+"/input does not exist")

	w := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Secret: "input"}}
	s.create(w)
	reconciletest.Eventually(t, missing)
	expectPasses("while it was missing", 1)

	input := secret("input", "first")
	s.create(input)
	mgr.Converges(t, func() error { return errors.Join(copied("first")(), s.says("w", apply.ReasonReady, "")()) })

	mgr.ClearRequests()
	passes.Store(0)
	s.patch(input, `{"stringData": {"password": "second"}}`)
	reconciletest.Eventually(t, copied("second"))
	expectPasses("after a change", 1)
	if reads := mgr.Requests(reconciletest.Read); len(reads) != 1 {
		t.Errorf("a change cost the reads %v, want one", reads)
	}

	s.must(s.Client.Delete(t.Context(), input))
	mgr.Converges(t, func() error { return errors.Join(missing(), copied("second")(), s.holds("w", "")()) })

	s.patch(w, `{"spec": {"secret": null}}`)
	mgr.Converges(t, s.says("w", apply.ReasonReady, ""))
	passes.Store(0)
	s.create(secret("input", "third"))
	expectPasses("once it was no longer read", 0)
}

// readOrMakeToken is how a renderer keeps a value that it has made up.
func readOrMakeToken(ctx context.Context, read reader, made *atomic.Int64) (*corev1.ConfigMap, error) {
	token, err := read.GetConfigMap(ctx, client.ObjectKey{Name: "token"})
	if apierrors.IsNotFound(err) {
		made.Add(1)
		return configMap("token", rand.Text()), nil
	}
	return token, err
}

// slowBody delays each event of a watch.
type slowBody struct{ io.ReadCloser }

func (b slowBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	time.Sleep(300 * time.Millisecond)
	return n, err
}

// laggingReads delays the reader's watch of ConfigMaps. Only the applier's selects by label.
var laggingReads = reconciletest.Intercept(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
	response, err := send()
	if err == nil && r.Class == reconciletest.Watch && strings.HasSuffix(r.Path, "/configmaps") && !r.Query.Has("labelSelector") {
		response.Body = slowBody{response.Body}
	}
	return response, err
})

func TestMadeUpValueOutlastsAnyFailedWrite(t *testing.T) {
	t.Parallel()
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		s := space{sharedCluster(t), t, sharedCluster(t).Namespace(t)}
		tokens, err := s.Client.Watch(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(s.namespace))
		s.must(err)
		defer tokens.Stop()
		controller := testv1ctrl.NewWidgetController(render(func(ctx context.Context, _ *widget, read reader) (objects, error) {
			token, err := readOrMakeToken(ctx, read, new(atomic.Int64))
			if err != nil {
				return objects{}, err
			}
			return objects{ConfigMaps: []*corev1.ConfigMap{configMap("token", token.Data["text"])}}, nil
		}), s.options())
		mgr := s.Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace), laggingReads, fault)
		s.create(&widget{ObjectMeta: named("w")})
		reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
		mgr.Resync(t)
		first := (<-tokens.ResultChan()).Object.(*corev1.ConfigMap)
		s.must(s.holds("token", first.Data["text"])())
	})
}

func TestReaderSeesTheControllersOwnWritesAndIsThenQuiet(t *testing.T) {
	s := newSpace(t)
	var generated atomic.Int64
	controller := testv1ctrl.NewWidgetController(render(func(ctx context.Context, w *widget, read reader) (objects, error) {
		if _, err := read.GetConfigMap(ctx, client.ObjectKey{Name: "absent"}); !apierrors.IsNotFound(err) {
			return objects{}, fmt.Errorf("want NotFound, got: %w", err)
		}
		namespace, err := read.GetNamespace(ctx, client.ObjectKey{Name: w.Namespace})
		if err != nil {
			return objects{}, err
		}
		token, err := readOrMakeToken(ctx, read, &generated)
		if err != nil {
			return objects{}, err
		}
		return objects{ConfigMaps: []*corev1.ConfigMap{
			configMap("token", token.Data["text"]), configMap("seen", namespace.Name+token.Annotations["note"]),
		}}, nil
	}), s.options())
	mgr := s.Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace), laggingReads)

	s.create(&widget{ObjectMeta: named("w")})
	reconciletest.Eventually(t, s.holds("seen", s.namespace))
	mgr.Resync(t)
	// Another writer's annotation is no drift, so only the read can wake the owner.
	s.patch(configMap("token", ""), `{"metadata": {"annotations": {"note": "!"}}}`)
	reconciletest.Eventually(t, s.holds("seen", s.namespace+"!"))
	mgr.Quiet(t)
	if n := generated.Load(); n != 1 {
		t.Errorf("the token was generated %d times", n)
	}
}

func TestInMemoryReader(t *testing.T) {
	decoded, err := apply.Decode(strings.NewReader("{apiVersion: v1, kind: Secret, metadata: {name: decoded}, data: {password: YQ==}}"))
	if err != nil {
		t.Fatal(err)
	}
	elsewhere := secret("elsewhere", "c")
	elsewhere.Namespace = "other"
	owner := &widget{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "w"}}
	read := testv1ctrl.NewInMemoryWidgetReader(owner, decoded[0], nil, secret("typed", "old"), secret("typed", "b"), elsewhere, configMap("config", ""))

	for key, want := range map[client.ObjectKey]string{
		{Name: "decoded"}:                       "a",
		{Name: "typed"}:                         "b",
		{Namespace: "team", Name: "typed"}:      "b",
		{Namespace: "other", Name: "elsewhere"}: "c",
		{Name: "elsewhere"}:                     "",
		{Namespace: "other", Name: "typed"}:     "",
		{Name: "config"}:                        "",
	} {
		for range 2 {
			got, err := read.GetSecret(t.Context(), key)
			if want == "" {
				if !apierrors.IsNotFound(err) || got != nil {
					t.Errorf("%s gives %v and the error %v, want NotFound", key, got, err)
				}
				continue
			}
			if err != nil || string(got.Data["password"]) != want {
				t.Fatalf("%s gives %v and the error %v, want the password %q", key, got, err, want)
			}
			got.Data["password"][0] = '!' // The next read must not see this.
		}
	}
}

func TestMockReaderStandsInForTheCluster(t *testing.T) {
	read, failure := testv1mock.NewMockWidgetReader(gomock.NewController(t)), errors.New("timed out")
	read.EXPECT().GetSecret(gomock.Any(), client.ObjectKey{Name: "input"}).Return(nil, failure)
	if _, err := copies(t.Context(), &widget{Spec: testv1.WidgetSpec{Secret: "input"}}, read); !errors.Is(err, failure) {
		t.Errorf("got the error %v, want %v", err, failure)
	}
}

func TestSecretThatChangesDuringItsFirstReadBringsAnotherPass(t *testing.T) {
	s := newSpace(t)
	var once sync.Once
	mgr := s.run(render(func(ctx context.Context, w *widget, read reader) (objects, error) {
		input, err := read.GetSecret(ctx, client.ObjectKey{Name: "input"})
		if err != nil {
			return objects{}, err
		}
		once.Do(func() {
			changed := input.DeepCopy()
			changed.Data["password"] = []byte("second")
			err = s.Client.Update(ctx, changed)
		})
		return objects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Name, string(input.Data["password"]))}}, err
	}))
	s.create(secret("input", "first"), &widget{ObjectMeta: named("w")})
	mgr.Converges(t, s.holds("w", "second"))
}

// A helper that several renderers share cannot take one kind's generated reader.
func TestRendererMayCallReadInEveryCommand(t *testing.T) {
	s := newSpace(t)
	shared := render(func(ctx context.Context, w *widget, _ reader) (objects, error) {
		account := &unstructured.Unstructured{}
		account.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ServiceAccount"))
		err := reconcile.Read(ctx, client.ObjectKey{Name: "w"}, account)
		return objects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Name, account.GetKind())}}, err
	})
	const files = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: w}}\n---\n{apiVersion: test.example.com/v1, kind: Widget, metadata: {name: w}}"
	execute(t, files, []string{"render", "-"}, controllerOf(shared)).expect(t, 0, "text: ServiceAccount")

	s.create(&widget{ObjectMeta: named("w")})
	s.plan(shared).expect(t, 0, "waiting: ")
	s.run(shared)
	reconciletest.Eventually(t, s.says("w", operator.ReasonInputMissing, "ServiceAccount"))
	s.create(&corev1.ServiceAccount{ObjectMeta: named("w")})
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
	s.plan(shared).expect(t, 0, "1 unchanged")
}
