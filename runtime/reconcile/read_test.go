package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// noteSecret copies the password of the Secret that a Widget names into its status.
func noteSecret(ctx context.Context, w *Widget) error {
	var secret corev1.Secret
	if w.Spec.Secret == "" {
		w.Status.Note = "none"
		return nil
	}
	err := reconcile.Read(ctx, client.ObjectKey{Name: w.Spec.Secret}, &secret)
	w.Status.Note = string(secret.Data["password"])
	if apierrors.IsNotFound(err) {
		w.Status.Note, err = "missing", nil
	}
	clear(secret.Data) // It is the handler's own copy.
	return err
}

func (f *fixture) createReader(name, secret string) {
	f.t.Helper()
	w := f.widget(name)
	w.Spec.Secret = secret
	f.must(f.Client.Create(f.t.Context(), w))
}

func (f *fixture) secret(name string) *corev1.Secret { return &corev1.Secret{ObjectMeta: f.meta(name)} }

// setPassword may be called from a handler.
func (f *fixture) setPassword(name, password string) {
	f.t.Helper()
	secret := f.secret(name)
	secret.StringData = map[string]string{"password": password}
	err := f.Client.Update(f.t.Context(), secret)
	if apierrors.IsNotFound(err) {
		err = f.Client.Create(f.t.Context(), secret)
	}
	f.expect(err)
}

func TestReadObjectWakesItsReadersAndIsFetchedOncePerVersion(t *testing.T) {
	f := parallelFixture(t)
	f.onReconcile = noteSecret
	f.createReader("w", "s")
	f.createReader("twin", "s")
	m := f.run()
	step := func(note string, change func()) {
		t.Helper()
		m.ClearRequests()
		change()
		f.awaitNote("w", note)
		f.awaitNote("twin", note)
		m.Resync(t)
		f.expect(differ("reads for "+note, "[GET /api/v1/namespaces/"+f.namespace+"/secrets/s]", fmt.Sprint(m.Requests(reconciletest.Read))))
	}
	f.awaitNote("w", "missing")
	f.awaitNote("twin", "missing")
	step("one", func() { f.setPassword("s", "one") })
	step("two", func() { f.setPassword("s", "two") })
	step("missing", func() { f.must(f.Client.Delete(t.Context(), f.secret("s"))) })
	m.Quiet(t)
}

func TestObjectThatIsNoLongerReadWakesNobody(t *testing.T) {
	f := parallelFixture(t)
	f.onReconcile = noteSecret
	f.setPassword("s", "one")
	f.createReader("w", "s")
	f.createReader("witness", "later")
	m := f.run()
	f.awaitNote("w", "one")
	f.patch("w", `{"spec":{"secret":null}}`)
	f.awaitNote("w", "none")

	m.ClearRequests()
	f.setPassword("s", "two")
	f.setPassword("later", "seen")
	f.awaitNote("witness", "seen")
	f.wantCalls("w", "reconcile", "reconcile")
	f.expect(differ("reads", 1, len(m.Requests(reconciletest.Read))))
}

func TestChangeDuringThePassThatFirstReadsBringsAnotherPass(t *testing.T) {
	f := parallelFixture(t)
	change := first(func() error { f.setPassword("s", "two"); return nil })
	f.onReconcile = func(ctx context.Context, w *Widget) error { return errors.Join(noteSecret(ctx, w), change()) }
	f.setPassword("s", "one")
	f.createReader("w", "s")
	f.run()
	f.awaitNote("w", "two")
}

func TestReadDoesNotTakeALaggingWatchAtItsWord(t *testing.T) {
	f := parallelFixture(t)
	var lag gate
	f.onReconcile = func(ctx context.Context, w *Widget) error {
		err := noteSecret(ctx, w)
		if w.Name == "generator" && w.Status.Note == "missing" {
			f.setPassword(w.Spec.Secret, "generated")
			key := client.ObjectKeyFromObject(f.secret(w.Spec.Secret))
			pass.From(ctx).Inputs.Wrote(schema.GroupKind{Kind: "Secret"}, key, "", "")
		}
		return err
	}
	f.createReader("opener", "absent")
	m := f.run(reconciletest.Intercept(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasSuffix(r.Path, "/secrets") {
			return lag.intercept(r, send)
		}
		return send()
	}))
	f.awaitNote("opener", "missing")
	lag.Lock()
	release := first(func() error { lag.Unlock(); return nil })
	defer func() { _ = release() }()

	f.setPassword("s", "new")
	f.createReader("w", "s")
	f.awaitNote("w", "new")

	f.createReader("generator", "own")
	f.awaitNote("generator", "missing")
	m.Resync(t)
	f.expect(differ("what it reads after its own write", "generated", f.get("generator").Status.Note))

	// The watch never showed this Secret, and ends by showing none.
	f.must(f.Client.Delete(t.Context(), f.secret("s")))
	f.must(release())
	f.awaitNote("w", "missing")
}

func TestReadTakesAnyKindAndNamesWhatIsWrong(t *testing.T) {
	f := parallelFixture(t)
	f.setPassword("s", "one")
	untyped := func(kind string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind}}
	}
	afterwards := make(chan func() error, 1)
	f.onReconcile = func(ctx context.Context, _ *Widget) error {
		secret, namespace := untyped("Secret"), &corev1.Namespace{}
		f.expect(reconcile.Read(ctx, client.ObjectKey{Name: "s"}, secret))
		f.expect(differ[any]("unstructured data", map[string]any{"password": "b25l"}, secret.Object["data"]))
		f.expect(reconcile.Read(ctx, client.ObjectKey{Namespace: "ignored", Name: f.namespace}, namespace))
		f.expect(differ("a cluster-scoped object", f.namespace, namespace.Name))
		for want, err := range map[string]error{
			"read Secret " + f.namespace + `/other: secrets "other" not found`: reconcile.Read(ctx, client.ObjectKey{Name: "other"}, &corev1.Secret{}),

			"name may not be empty":            reconcile.Read(ctx, client.ObjectKey{}, &corev1.Secret{}),
			"not among those of the manager's": reconcile.Read(ctx, client.ObjectKey{Namespace: "default", Name: "s"}, &corev1.Secret{}),
			`no matches for kind "Secrit"`:     reconcile.Read(ctx, client.ObjectKey{Name: "s"}, untyped("Secrit")),
			"no kind is registered":            reconcile.Read(ctx, client.ObjectKey{Name: "s"}, &Stranger{}),
			"want a pointer to an object":      reconcile.Read(ctx, client.ObjectKey{Name: "s"}, nil),
		} {
			f.expect(holds(fmt.Sprint(err), want))
		}
		afterwards <- func() error {
			return reconcile.Read(context.WithoutCancel(ctx), client.ObjectKey{Name: "s"}, &corev1.Secret{})
		}
		return nil
	}
	f.create("w")
	f.run()
	late := <-afterwards
	reconciletest.Eventually(t, func() error { return holds(fmt.Sprint(late()), "the pass is over") })
	if err := reconcile.Read(t.Context(), client.ObjectKey{Name: "s"}, &corev1.Secret{}); !errors.Is(err, reconcile.ErrOutsidePass) {
		t.Errorf("outside a pass: got %v", err)
	}
}

func TestReadNeedsRightsInOneNamespaceAndGoesOnOnceItHasThem(t *testing.T) {
	f := parallelFixture(t)
	f.onReconcile = noteSecret
	f.options.Manages = func(obj client.Object) bool { return obj.GetNamespace() == f.namespace }
	f.setPassword("s", "one")
	f.createReader("w", "s")
	f.Kubectl(t, "create", "clusterrole", f.namespace, "--verb=get,list,watch,patch", "--resource=widgets,widgets/status")
	f.Kubectl(t, "create", "clusterrolebinding", f.namespace, "--clusterrole="+f.namespace, "--user="+f.namespace)
	m := f.AddUser(t, f.namespace).Run(t, f.setup)
	f.awaitLog(m, "read Secret "+f.namespace+"/s", `cannot list resource \"secrets\"`)

	f.Kubectl(t, "create", "role", "reader", "-n", f.namespace, "--verb=get,list,watch", "--resource=secrets")
	f.Kubectl(t, "create", "rolebinding", "reader", "-n", f.namespace, "--role=reader", "--user="+f.namespace)
	f.awaitNote("w", "one")
	f.setPassword("s", "two")
	f.awaitNote("w", "two")
}

// It measures the heap, so it cannot run in parallel.
func TestOnlyTheDataOfObjectsThatAreReadIsKept(t *testing.T) {
	const secrets, size = 40, 200_000
	f := newFixture(t)
	for i := range secrets {
		secret := f.secret(fmt.Sprint("s", i))
		secret.StringData = map[string]string{"blob": rand.String(size)}
		secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: rand.String(size)}
		f.must(f.Client.Create(t.Context(), secret))
	}
	f.onReconcile = func(ctx context.Context, w *Widget) (err error) {
		for i := range w.Spec.CPU.Value() {
			err = errors.Join(err, reconcile.Read(ctx, client.ObjectKey{Name: fmt.Sprint("s", i)}, &corev1.Secret{}))
		}
		w.Status.Note = w.Spec.CPU.String()
		return err
	}
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // Pools let go of their buffers in the second.
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	f.create("w")
	f.run()
	f.awaitNote("w", "0")
	before := heap()
	for _, read := range []int{1, secrets, 1} {
		f.patch("w", fmt.Sprintf(`{"spec":{"cpu":"%d"}}`, read))
		f.awaitNote("w", fmt.Sprint(read))
		reconciletest.Eventually(t, func() error {
			if kept := (heap() - before) / (2 * size); kept < read-8 || kept > read+8 {
				return fmt.Errorf("with %d Secrets read, the heap has grown by the size of %d", read, kept)
			}
			return nil
		})
	}
}
