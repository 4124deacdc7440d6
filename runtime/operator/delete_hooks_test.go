package operator_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	full "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/full/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// neighbour returns another namespace of the same cluster.
func (s space) neighbour() space { return space{s.Cluster, s.t, s.Namespace(s.t)} }

// placed returns obj in the namespace of s.
func (s space) placed(obj client.Object) client.Object {
	obj.SetNamespace(s.namespace)
	return obj
}

// terminate deletes the namespace, and waits until it takes no more objects. No controller empties it.
func (s space) terminate() {
	s.t.Helper()
	s.must(s.Client.Delete(s.t.Context(), &corev1.Namespace{ObjectMeta: named(s.namespace)}))
	reconciletest.Eventually(s.t, func() error {
		if s.Client.Create(s.t.Context(), s.placed(configMap("probe", "")), client.DryRunAll) == nil {
			return errors.New("the namespace still takes objects")
		}
		return nil
	})
}

// logged is a check that the operator's log has words.
func logged(mgr *reconciletest.Manager, words string) func() error {
	return func() error {
		if !strings.Contains(mgr.Log(), words) {
			return fmt.Errorf("the log does not say %q", words)
		}
		return nil
	}
}

// backedUpAcross renders data in one namespace and its backup in another. It needs the Secret "input".
func backedUpAcross(data, backup space) listRenderer {
	return func(ctx context.Context, _ *widget, read full.WidgetReader) ([]client.Object, error) {
		_, err := read.GetSecret(ctx, client.ObjectKey{Name: "input"})
		return []client.Object{
			data.placed(configMap("data", "")), backup.placed(apply.Hook(apply.PreDelete, job("backup", "backup"))),
		}, err
	}
}

func TestDataInALiveNamespaceIsNotDeletedWithoutItsBackup(t *testing.T) {
	t.Parallel()
	t.Run("when the backup fails", func(t *testing.T) {
		home := newSpace(t)
		away := home.neighbour()
		home.create(secret("input", ""))
		mgr := home.runListing(backedUpAcross(away, away), away.namespace)
		w := home.readyWidget()
		reconciletest.PlayNodes(t, home.Cluster, away.namespace).Fail(reconciletest.Named("backup"))
		home.terminate()
		home.must(home.Client.Delete(t.Context(), w))
		reconciletest.Eventually(t, logged(mgr, apply.SkipDeleteHooksAnnotation))
		mgr.Resync(t)
		home.must(errors.Join(home.get("w", w), away.holds("data", "")()))
	})
	t.Run("when the renderer's input has gone with the owner's namespace", func(t *testing.T) {
		home := newSpace(t)
		away, input := home.neighbour(), secret("input", "")
		home.create(input)
		mgr := home.runListing(backedUpAcross(away, away), away.namespace)
		w := home.readyWidget()
		mgr.Stop()
		home.terminate()
		home.must(errors.Join(home.Client.Delete(t.Context(), input), home.Client.Delete(t.Context(), w)))
		mgr = mgr.Restart(t)
		reconciletest.Eventually(t, logged(mgr, apply.SkipDeleteHooksAnnotation))
		home.must(errors.Join(home.get("w", w), away.holds("data", "")()))
	})
	t.Run("when the backup's namespace is going", func(t *testing.T) {
		home := newSpace(t)
		away := home.neighbour()
		home.create(secret("input", ""))
		home.runListing(backedUpAcross(away, home), away.namespace)
		w := home.readyWidget()
		home.terminate()
		home.must(home.Client.Delete(t.Context(), w))
		reconciletest.Eventually(t, home.gone(w))
		home.must(away.holds("data", "")())
	})
}

func TestOwnerWhoseFailedHookLeftNoObjectGoesWithItsNamespace(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace).Fail(reconciletest.Named("backup"))
	s.runListing(func(context.Context, *widget, full.WidgetReader) ([]client.Object, error) {
		backup := apply.HookDelete(apply.Hook(apply.PreDelete, job("backup", "backup")), apply.HookFailed)
		return []client.Object{configMap("data", ""), backup}, nil
	})
	w := s.readyWidget()
	s.must(s.Client.Delete(t.Context(), w))
	reconciletest.Eventually(t, s.hasEvent(apply.SkipDeleteHooksAnnotation))
	reconciletest.Eventually(t, s.gone(job("backup", "")))
	s.terminate()
	reconciletest.Eventually(t, s.gone(w))
}

func TestTeardownThatCannotWriteItsOwnerBacksOff(t *testing.T) {
	// The loop's first pause is 5 ms, and doubles with each failure. Load can only make these last longer.
	const refusals, shortestPauses = 10, (1<<8 - 1) * 5 * time.Millisecond
	s := newSpace(t)
	var (
		mu      sync.Mutex
		refused []time.Time
	)
	refuse := reconciletest.Intercept(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		mu.Lock()
		defer mu.Unlock()
		if r.Class != reconciletest.Write || !strings.HasSuffix(r.Path, "/widgets/w") || len(refused) == refusals {
			return send()
		}
		refused = append(refused, time.Now())
		return reconciletest.ServerError(), nil
	})
	var hookIsGone atomic.Bool
	controller := s.listing(func(ctx context.Context, w *widget, read full.WidgetReader) ([]client.Object, error) {
		if hookIsGone.Load() {
			return nil, nil
		}
		return backedUp(ctx, w, read)
	})
	mgr := s.Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace))
	w := s.readyWidget()
	mgr.Stop()
	hookIsGone.Store(true)
	s.must(s.Client.Delete(t.Context(), w))
	s.Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace), refuse)
	reconciletest.Eventually(t, s.gone(w))

	mu.Lock()
	defer mu.Unlock()
	if took := refused[len(refused)-1].Sub(refused[0]); took < shortestPauses/4 {
		t.Errorf("%d writes were refused within %v", len(refused), took)
	}
}

func TestObjectsOfEarlierHooksOutlastThePostDeleteHooks(t *testing.T) {
	s := newCollectedSpace(t)
	s.runListing(func(context.Context, *widget, full.WidgetReader) ([]client.Object, error) {
		return []client.Object{
			apply.Hook(apply.PreInstall, secret("login", "")), configMap("data", ""), apply.Hook(apply.PostDelete, job("clean", "clean")),
		}, nil
	})
	w := s.readyWidget()
	s.must(s.Client.Delete(t.Context(), w, foreground))
	reconciletest.Eventually(t, s.exists("clean", &batchv1.Job{}))
	reconciletest.Eventually(t, s.collectedInForeground("w"))
	s.must(errors.Join(s.gone(configMap("data", ""))(), s.get("login", &corev1.Secret{})))
	s.must(reconciletest.CompleteJob(t.Context(), s.Client, s.key("clean")))
	reconciletest.Eventually(t, s.gone(w))
	s.must(s.gone(secret("login", ""))())
}
