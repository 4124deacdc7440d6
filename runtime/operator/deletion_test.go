package operator_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	full "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/full/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

var collectedCluster = reconciletest.Shared(reconciletest.Options{
	AddToScheme: []func(*runtime.Scheme) error{controllerOf(render(nil)).AddToScheme},
	CRDPaths:    []string{"internal/fixture/config/test.example.com_widgets.yaml"},
	Controllers: []string{"garbagecollector"},
})

// newCollectedSpace returns a namespace in a cluster that runs the garbage collector.
func newCollectedSpace(t *testing.T) space {
	t.Parallel()
	cluster := collectedCluster(t)
	return space{cluster, t, cluster.Namespace(t)}
}

// A listRenderer returns a Widget's dependents as one list.
type listRenderer func(ctx context.Context, w *widget, read full.WidgetReader) ([]client.Object, error)

// runListing starts an operator that serves the space and the other namespaces.
func (s space) runListing(r listRenderer, others ...string) *reconciletest.Manager {
	s.t.Helper()
	return s.Run(s.t, s.listing(r, others...).Setup, reconciletest.InNamespaces(append(others, s.namespace)...))
}

func (s space) listing(r listRenderer, others ...string) operator.Controller {
	options := s.options()
	options.Apply.Namespaces = append(options.Apply.Namespaces, others...)
	render := func(ctx context.Context, w *widget, read full.WidgetReader) (full.WidgetObjects, error) {
		manifests, err := r(ctx, w, read)
		return full.WidgetObjects{Manifests: manifests}, err
	}
	return full.NewWidgetController(full.WidgetRendererFunc(render), options)
}

// readyWidget creates the Widget "w", and waits until it is ready.
func (s space) readyWidget() *widget {
	s.t.Helper()
	w := &widget{ObjectMeta: named("w")}
	s.create(w)
	reconciletest.Eventually(s.t, s.says("w", apply.ReasonReady, ""))
	return w
}

// whileLabelled makes r fail for a Widget that has the label "broken", and lack an input for one that has "waiting".
func whileLabelled(r listRenderer) listRenderer {
	return func(ctx context.Context, w *widget, read full.WidgetReader) ([]client.Object, error) {
		switch {
		case w.DeletionTimestamp != nil:
		case w.Labels["broken"] != "":
			return nil, errors.New("it is broken")
		case w.Labels["waiting"] != "":
			_, err := read.GetSecret(ctx, client.ObjectKey{Name: "missing"})
			return nil, err
		case w.Labels["invalid"] != "":
			return []client.Object{configMap("a/b", "")}, nil
		}
		return r(ctx, w, read)
	}
}

// obstacles are edits of a Widget that keep whileLabelled's objects from being applied, by the reason that they give.
var obstacles = map[string]metav1.ObjectMeta{
	apply.ReasonPaused:          {Annotations: map[string]string{apply.PausedAnnotation: "true"}},
	operator.ReasonRenderFailed: {Labels: map[string]string{"broken": "yes"}},
	operator.ReasonInputMissing: {Labels: map[string]string{"waiting": "yes"}},
	apply.ReasonApplyFailed:     {Labels: map[string]string{"invalid": "yes"}},
}

// replace does what kubectl replace does: the Widget loses its finalizers and every other annotation.
func (s space) replace(w *widget, metadata metav1.ObjectMeta) {
	s.t.Helper()
	reconciletest.Eventually(s.t, func() error {
		s.must(s.get(w.Name, w))
		w.Labels, w.Annotations, w.Finalizers, w.ManagedFields = metadata.Labels, metadata.Annotations, nil, nil
		return s.Client.Update(s.t.Context(), w)
	})
}

func (s space) hasNoOwner(obj client.Object) func() error {
	return func() error {
		if err := s.get(obj.GetName(), obj); err != nil {
			return err
		}
		if owners := obj.GetOwnerReferences(); len(owners) > 0 {
			return fmt.Errorf("%s has the owners %v", obj.GetName(), owners)
		}
		return nil
	}
}

// collectedInForeground is a check that the garbage collector is done with a Widget that it deletes in the foreground.
func (s space) collectedInForeground(name string) func() error {
	return func() error {
		var w widget
		if err := s.get(name, &w); err != nil {
			return client.IgnoreNotFound(err)
		}
		if slices.Contains(w.Finalizers, metav1.FinalizerDeleteDependents) {
			return errors.New("the garbage collector is still at work")
		}
		return nil
	}
}

const foreground = client.PropagationPolicy(metav1.DeletePropagationForeground)

// withClaims returns a StatefulSet that leaves its claims behind.
func withClaims() *appsv1.StatefulSet {
	const name = "db"
	pod := podTemplate(name, "db")
	return &appsv1.StatefulSet{ObjectMeta: named(name), Spec: appsv1.StatefulSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod,
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: named("data"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
		}}},
	}}
}

// passwords renders each sort of Secret whose values exist nowhere else, and one whose values do.
func passwords(ctx context.Context, read full.WidgetReader) ([]client.Object, error) {
	readBack := secret("read-back", rand.Text())
	if stored, err := read.GetSecret(ctx, client.ObjectKey{Name: readBack.Name}); err == nil {
		readBack.StringData, readBack.Data = nil, stored.Data
	} else if !apierrors.IsNotFound(err) {
		return nil, err
	}
	marked := secret("marked", "generated by a chart")
	marked.Annotations = map[string]string{"reconciler-gen.dev/irreplaceable": "true"}
	return []client.Object{
		apply.CreateOnly(secret("create-only", rand.Text())),
		apply.Hook(apply.PreInstall, apply.CreateOnly(secret("hook", rand.Text()))),
		marked,
		readBack,
		apply.Disposable(apply.CreateOnly(secret("disposable", rand.Text()))),
		secret("derived", "from the spec"),
	}, nil
}

var irreplaceable = []string{"create-only", "hook", "marked", "read-back"}

// besideDatabase renders the passwords, and a database unless the Widget's text says "none".
func besideDatabase(ctx context.Context, w *widget, read full.WidgetReader) ([]client.Object, error) {
	all, err := passwords(ctx, read)
	if w.Spec.Text != "none" {
		all = append(all, withClaims())
	}
	return all, err
}

// storedPasswords returns the UID and the value of each irreplaceable Secret.
func (s space) storedPasswords() string {
	s.t.Helper()
	var text string
	for _, name := range irreplaceable {
		var stored corev1.Secret
		s.must(s.get(name, &stored))
		text += fmt.Sprintf("%s %s %s\n", name, stored.UID, stored.Data["password"])
	}
	return text
}

func TestPasswordsStayAsLongAsTheDataAndTheNextOwnerTakesThemBack(t *testing.T) {
	t.Parallel()
	for name, deleteOwner := range map[string]func(space, *widget, *reconciletest.Manager){
		"in the background": func(s space, w *widget, _ *reconciletest.Manager) { s.must(s.Client.Delete(s.t.Context(), w)) },
		"in the foreground, while the operator is down": func(s space, w *widget, mgr *reconciletest.Manager) {
			mgr.Stop()
			s.must(s.Client.Delete(s.t.Context(), w, foreground))
			reconciletest.Eventually(s.t, s.collectedInForeground("w"))
			mgr.Restart(s.t)
		},
		"after the StatefulSet has left the set": func(s space, w *widget, mgr *reconciletest.Manager) {
			s.patch(w, `{"spec": {"text": "none"}}`)
			reconciletest.Eventually(s.t, s.gone(withClaims()))
			mgr.Restart(s.t).Resync(s.t)
			s.must(s.Client.Delete(s.t.Context(), w))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newCollectedSpace(t)
			reconciletest.PlayNodes(t, s.Cluster, s.namespace)
			mgr := s.runListing(besideDatabase)
			w := s.readyWidget()
			before := s.storedPasswords()

			deleteOwner(s, w, mgr)
			for _, obj := range []client.Object{w, withClaims(), secret("disposable", ""), secret("derived", "")} {
				reconciletest.Eventually(t, s.gone(obj))
			}
			s.readyWidget()
			if after := s.storedPasswords(); after != before {
				t.Errorf("the Secrets were\n%sand are\n%s", before, after)
			}
		})
	}
}

func TestNoFailedWriteOfATeardownLosesAPasswordOrSkipsTheBackup(t *testing.T) {
	t.Parallel()
	cluster := collectedCluster(t)
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		s := space{cluster, t, cluster.Namespace(t)}
		controller := s.listing(func(ctx context.Context, w *widget, read full.WidgetReader) ([]client.Object, error) {
			all, err := backedUp(ctx, w, read)
			db := withClaims()
			db.Spec.Replicas = new(int32(0))
			return append(all, db, apply.CreateOnly(secret("login", "first"))), err
		})
		mgr := s.Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace))
		w := &widget{ObjectMeta: named("w")}
		s.create(w)
		reconciletest.Eventually(t, s.exists("db", &appsv1.StatefulSet{}))
		mgr.Stop()

		s.must(s.Client.Delete(t.Context(), w, foreground))
		s.Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace), fault)
		s.backsUpAndThenDeletes(w)
		s.must(s.get("login", &corev1.Secret{}))
	})
}

func TestPasswordThatIsBeingRecreatedWhenItsOwnerGoesComesBack(t *testing.T) {
	s := newCollectedSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	controller := s.listing(func(ctx context.Context, w *widget, read full.WidgetReader) ([]client.Object, error) {
		all, err := besideDatabase(ctx, w, read)
		for _, obj := range all {
			if obj.GetName() == "read-back" {
				obj.(*corev1.Secret).Type = corev1.SecretType(w.Spec.Text)
			}
		}
		return all, err
	})
	var refuses atomic.Bool
	refuse := reconciletest.Intercept(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.Path, "/secrets/read-back") {
			refuses.Store(true)
		} else if refuses.Load() && r.Class == reconciletest.Write && strings.HasSuffix(r.Path, "/secrets/read-back") {
			return reconciletest.ServerError(), nil
		}
		return send()
	})
	s.Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace), refuse)
	w := s.readyWidget()
	var before, after corev1.Secret
	s.must(s.get("read-back", &before))

	s.patch(w, `{"spec": {"text": "example.com/other"}}`)
	reconciletest.Eventually(t, s.gone(secret("read-back", "")))
	s.must(s.Client.Delete(t.Context(), w, foreground))
	reconciletest.Eventually(t, s.gone(w))
	refuses.Store(false)
	s.readyWidget()
	s.must(s.get("read-back", &after))
	if was, is := string(before.Data["password"]), string(after.Data["password"]); is != was {
		t.Errorf("the password %q became %q", was, is)
	}
}

func TestPasswordIsProtectedOnceTheRendererReadsItBack(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	var readsBack atomic.Bool
	mgr := s.runListing(func(ctx context.Context, _ *widget, read full.WidgetReader) (all []client.Object, err error) {
		if readsBack.Load() {
			_, err = read.GetSecret(ctx, client.ObjectKey{Name: "login"})
		}
		return []client.Object{secret("login", "the same"), withClaims()}, err
	})
	s.readyWidget()
	mgr.Resync(t)
	mgr.Resync(t)
	readsBack.Store(true)
	mgr.Resync(t)
	reconciletest.Eventually(t, s.hasNoOwner(secret("login", "")))
}

func TestPasswordThatLeavesTheSetStaysWithTheData(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	mgr := s.runListing(func(ctx context.Context, w *widget, read full.WidgetReader) ([]client.Object, error) {
		if w.Spec.Text == "no passwords" {
			return []client.Object{withClaims()}, nil
		}
		return besideDatabase(ctx, w, read)
	})
	w := s.readyWidget()
	before := s.storedPasswords()
	s.patch(w, `{"spec": {"text": "no passwords"}}`)
	mgr.Converges(t, s.gone(secret("derived", "")))
	if after := s.storedPasswords(); after != before {
		t.Errorf("the Secrets were\n%sand are\n%s", before, after)
	}
}

// besideDisposableDatabase renders the passwords, and a database whose claims go with it.
func besideDisposableDatabase(ctx context.Context, _ *widget, read full.WidgetReader) ([]client.Object, error) {
	db := apply.Disposable(withClaims())
	db.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Delete"}
	all, err := passwords(ctx, read)
	return append(all, db), err
}

func TestPasswordsGoWithAnOwnerThatLeavesNoData(t *testing.T) {
	s := newCollectedSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	s.runListing(besideDisposableDatabase)
	s.must(s.Client.Delete(t.Context(), s.readyWidget()))
	for _, name := range irreplaceable {
		reconciletest.Eventually(t, s.gone(secret(name, "")))
	}
}

func TestPasswordsStayWithDataThatAUserMarksKeep(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	s.runListing(besideDisposableDatabase)
	s.readyWidget()
	s.patch(withClaims(), `{"metadata": {"annotations": {"reconciler-gen.dev/keep": "true"}}}`)
	for _, name := range irreplaceable {
		reconciletest.Eventually(t, s.hasNoOwner(secret(name, "")))
	}
}

func backedUp(context.Context, *widget, full.WidgetReader) ([]client.Object, error) {
	return []client.Object{configMap("data", ""), apply.Hook(apply.PreDelete, job("backup", "backup"))}, nil
}

// backsUpAndThenDeletes asserts that the data of backedUp outlasts the backup of a terminating Widget, and no longer.
func (s space) backsUpAndThenDeletes(w *widget) {
	s.t.Helper()
	reconciletest.Eventually(s.t, s.exists("backup", &batchv1.Job{}))
	reconciletest.Eventually(s.t, s.collectedInForeground(w.Name))
	s.must(s.holds("data", "")())
	s.must(reconciletest.CompleteJob(s.t.Context(), s.Client, s.key("backup")))
	reconciletest.Eventually(s.t, s.gone(w))
	s.must(s.gone(configMap("data", ""))())
}

func TestBackupComesFirstInAForegroundDeletion(t *testing.T) {
	s := newCollectedSpace(t)
	s.runListing(backedUp)
	w := s.readyWidget()
	s.must(s.Client.Delete(t.Context(), w, foreground))
	s.backsUpAndThenDeletes(w)
}

func TestBackupComesFirstAfterTheOwnerWasReplaced(t *testing.T) {
	t.Parallel()
	for reason, metadata := range obstacles {
		for _, operatorIs := range []string{"up", "down"} {
			t.Run(reason+" while the operator is "+operatorIs, func(t *testing.T) {
				s := newSpace(t)
				mgr := s.runListing(whileLabelled(backedUp))
				w := s.readyWidget()
				if operatorIs == "down" {
					mgr.Stop()
				}
				s.replace(w, metadata)
				if operatorIs == "down" {
					mgr.Restart(t)
				}
				reconciletest.Eventually(t, s.says("w", reason, ""))
				s.must(s.Client.Delete(t.Context(), w))
				s.backsUpAndThenDeletes(w)
			})
		}
	}
}

func TestBackupComesFirstAlthoughTheRecordWasErased(t *testing.T) {
	s := newSpace(t)
	mgr := s.runListing(backedUp)
	w := s.readyWidget()
	mgr.Stop()
	s.patch(w, `{"metadata": {"annotations": null}}`)
	s.must(s.Client.Delete(t.Context(), w))
	mgr.Restart(t)
	s.backsUpAndThenDeletes(w)
}

func TestAddingOrRemovingABackupRunsNoJobAgain(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	mgr := s.runListing(func(_ context.Context, w *widget, _ full.WidgetReader) ([]client.Object, error) {
		once := job("once", "seed")
		once.Spec.TTLSecondsAfterFinished = new(int32(0))
		all := []client.Object{once, configMap("data", "")}
		if w.Spec.Text == "backup" {
			all = append(all, apply.Hook(apply.PreDelete, job("backup", "backup")))
		}
		return all, nil
	})
	w := s.readyWidget()
	mgr.Quiet(t)
	once := job("once", "")
	once.Namespace = s.namespace
	s.must(s.Client.Delete(t.Context(), once, client.PropagationPolicy(metav1.DeletePropagationBackground)))

	for owners, text := range []string{"backup", ""} {
		s.patch(w, fmt.Sprintf(`{"spec": {"text": %q}}`, text))
		mgr.Converges(t, s.says("w", apply.ReasonReady, ""))
		var data corev1.ConfigMap
		s.must(errors.Join(s.gone(once)(), s.get("data", &data)))
		if len(data.OwnerReferences) != owners {
			t.Errorf("the ConfigMap has the owners %v, want %d", data.OwnerReferences, owners)
		}
	}
}

func TestKeepTakesEffectWhateverKeepsTheSetFromBeingApplied(t *testing.T) {
	t.Parallel()
	const keep = `{"metadata": {"annotations": {"reconciler-gen.dev/keep": "true"}}}`
	for reason, metadata := range obstacles {
		t.Run(reason, func(t *testing.T) {
			s := newSpace(t)
			mgr := s.runListing(whileLabelled(func(context.Context, *widget, full.WidgetReader) ([]client.Object, error) {
				return []client.Object{configMap("early", ""), configMap("late", ""), configMap("other", "")}, nil
			}))
			s.replace(s.readyWidget(), metadata)
			reconciletest.Eventually(t, s.says("w", reason, ""))
			s.patch(configMap("early", ""), keep)
			reconciletest.Eventually(t, s.hasNoOwner(configMap("early", "")))

			mgr = mgr.Restart(t)
			mgr.Resync(t)
			s.patch(configMap("late", ""), keep)
			reconciletest.Eventually(t, s.hasNoOwner(configMap("late", "")))
			if s.hasNoOwner(configMap("other", ""))() == nil {
				t.Error("a dependent that nobody keeps has lost its owner")
			}
			mgr.Resync(t)
			mgr.ClearRequests()
			mgr.Resync(t)
			if sent := mgr.Requests(reconciletest.Read, reconciletest.Write); len(sent) > 0 {
				t.Errorf("a pass with nothing to do sent %v", sent)
			}
		})
	}
	t.Run("an earlier wave", func(t *testing.T) {
		s := newSpace(t)
		s.runListing(func(_ context.Context, w *widget, _ full.WidgetReader) ([]client.Object, error) {
			if w.Spec.Text == "" {
				return []client.Object{configMap("stays", ""), configMap("leaves", "")}, nil
			}
			return []client.Object{apply.Hook(apply.PreSync, job("migrate", "slow")), configMap("stays", "")}, nil
		})
		s.patch(s.readyWidget(), `{"spec": {"text": "migrate"}}`)
		reconciletest.Eventually(t, s.says("w", apply.ReasonProgressing, "migrate"))
		for _, name := range []string{"stays", "leaves"} {
			s.patch(configMap(name, ""), keep)
			reconciletest.Eventually(t, s.hasNoOwner(configMap(name, "")))
		}
	})
}
