package operator_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	actingctrl "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/acting/generated/testv1ctrl"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A directory stands in for a system outside the cluster, which holds a password for each name.
type directory struct {
	// address is unique, since the tests share a process and so a ledger.
	address string
	changes journal
	down    atomic.Bool

	mu        sync.Mutex
	passwords map[string]string
}

func (s space) directory() *directory {
	return &directory{address: fmt.Sprintf("%s/%s", s.Config.Host, s.namespace), passwords: map[string]string{}}
}

func (d *directory) serve(do func()) error {
	if d.down.Load() {
		return errors.New("the directory is down")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	do()
	return nil
}

func (d *directory) CheckUser(_ context.Context, name, password string) (exists, upToDate bool, err error) {
	err = d.serve(func() {
		_, exists = d.passwords[name]
		upToDate = d.passwords[name] == password
	})
	return exists, upToDate, err
}

func (d *directory) PutUser(_ context.Context, name, password string) error {
	return d.serve(func() {
		d.passwords[name] = password
		d.changes.add("put " + name)
	})
}

func (d *directory) DeleteUser(_ context.Context, name string) error {
	return d.serve(func() {
		delete(d.passwords, name)
		d.changes.add("delete " + name)
	})
}

// set is a stranger's edit.
func (d *directory) set(name, password string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.passwords[name] = password
}

// external wants each name to have the password "ours".
func (d *directory) external(names ...string) operator.External[string] {
	want := map[string]string{}
	for _, name := range names {
		want[name] = "ours"
	}
	return operator.External[string]{
		Kind: "user of " + d.address, Want: want, Every: 100 * time.Millisecond,
		Check: d.CheckUser, Put: d.PutUser, Delete: d.DeleteUser,
	}
}

// syncs returns the actor that wants the users in a Widget's text, after edits to its External.
func (d *directory) syncs(edits ...func(*operator.External[string])) actor {
	return func(_ context.Context, w *widget, _ actingReader) (actions, error) {
		external := d.external(strings.Fields(w.Spec.Text)...)
		for _, edit := range edits {
			edit(&external)
		}
		return actions{operator.Sync(external)}, nil
	}
}

func (d *directory) has(names ...string) func() error {
	return func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if got := slices.Sorted(maps.Keys(d.passwords)); !slices.Equal(got, names) {
			return fmt.Errorf("the directory has %q, want %q", got, names)
		}
		return nil
	}
}

func (d *directory) holds(name, want string) func() error {
	return func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if got := d.passwords[name]; got != want {
			return fmt.Errorf("%s has the password %q, want %q", name, got, want)
		}
		return nil
	}
}

// withLogin has a read the Secret "login" first.
func (a actor) withLogin() actor {
	return func(ctx context.Context, w *widget, read actingReader) (actions, error) {
		if _, err := read.GetSecret(ctx, client.ObjectKey{Name: "login"}); err != nil {
			return nil, err
		}
		return a(ctx, w, read)
	}
}

var rendersLogin actingRender = func(context.Context, *widget, actingReader) (actingObjects, error) {
	return actingObjects{Secrets: []*corev1.Secret{secret("login", "administrator")}}, nil
}

// withAlice returns a Widget whose user "alice" exists under r, and its operator.
func (s space) withAlice(users *directory, r actingctrl.WidgetRenderer) (*widget, *reconciletest.Manager) {
	w := widgetOf("w", "alice")
	s.create(w)
	mgr := s.act(r)
	reconciletest.Eventually(s.t, allOf(s.isReady("w"), users.holds("alice", "ours")))
	return w, mgr
}

func (s space) hasFinalizers(name string, want int) func() error {
	return func() error {
		var w widget
		if err := s.get(name, &w); err != nil || len(w.Finalizers) != want {
			return errors.Join(err, fmt.Errorf("the finalizers are %q, want %d", w.Finalizers, want))
		}
		return nil
	}
}

const skipDeleteHooks = `{"metadata": {"annotations": {"` + apply.SkipDeleteHooksAnnotation + `": "true"}}}`

func TestExternalResourceIsRepairedRenamedAndDeletedWithItsOwner(t *testing.T) {
	s := newSpace(t)
	users := s.directory()
	w, mgr := s.withAlice(users, users.syncs())
	users.set("alice", "edited")
	reconciletest.Eventually(t, users.holds("alice", "ours"))
	s.must(users.DeleteUser(t.Context(), "alice"))
	reconciletest.Eventually(t, users.holds("alice", "ours"))

	s.patch(w, `{"spec": {"text": "bob"}}`)
	reconciletest.Eventually(t, allOf(s.isReady("w"), users.has("bob")))
	s.patch(w, `{"spec": {"text": ""}}`)
	mgr.Converges(t, allOf(s.isReady("w"), users.has()))
	s.patch(w, `{"spec": {"text": "carol"}}`)
	reconciletest.Eventually(t, allOf(s.isReady("w"), users.has("carol")))

	s.remove(w)
	reconciletest.Eventually(t, s.gone(w))
	s.must(allOf(s.gone(configMap("w", "")), s.hasWarnings(), users.changes.is(
		"put alice", "put alice", "delete alice", "put alice", "put bob", "delete alice", "delete bob",
		"put carol", "delete carol",
	))())
}

func TestOldResourceStaysUntilTheNewOneExists(t *testing.T) {
	s := newSpace(t)
	users := s.directory()
	users.set("stranger", "theirs")
	w, mgr := s.withAlice(users, users.syncs())
	s.patch(w, `{"spec": {"text": "stranger"}}`)
	mgr.Converges(t, allOf(s.says("w", apply.ReasonNameTaken, "is not ours"), users.has("alice", "stranger")))

	// A forged annotation gives no right to the name either.
	s.patch(w, `{"metadata": {"annotations": {"reconciler-gen.dev/external": "stranger"}}}`)
	s.remove(w)
	reconciletest.Eventually(t, s.gone(w))
	s.must(allOf(users.holds("stranger", "theirs"), users.changes.is("put alice", "delete alice"))())
}

func TestExternalResourceIsLeft(t *testing.T) {
	t.Parallel()
	t.Run("by an owner that orphans", func(t *testing.T) {
		s := newCollectedSpace(t)
		users := s.directory()
		w, mgr := s.withAlice(users, users.syncs())
		mgr.Stop()
		s.remove(w, client.PropagationPolicy(metav1.DeletePropagationOrphan))
		reconciletest.Eventually(t, s.hasFinalizers("w", 1)) // The garbage collector has removed its own.
		mgr.Restart(t)
		reconciletest.Eventually(t, allOf(s.gone(w), s.hasWarnings("ResourcesLeft"), s.hasEvent("alice")))
		s.must(users.has("alice")())
	})
	t.Run("with no Delete func", func(t *testing.T) {
		s := newSpace(t)
		users := s.directory()
		w, _ := s.withAlice(users, users.syncs(func(e *operator.External[string]) { e.Delete = nil }))
		s.patch(w, `{"spec": {"text": "bob"}}`)
		reconciletest.Eventually(t, allOf(s.isReady("w"), s.hasEvent(`leave "alice"`)))
		s.remove(w)
		reconciletest.Eventually(t, allOf(s.gone(w), s.hasEvent(`leave "bob"`)))
		s.must(users.has("alice", "bob")())
	})
	t.Run("if it was adopted", func(t *testing.T) {
		s := newSpace(t)
		users := s.directory()
		users.set("alice", "theirs")
		w, _ := s.withAlice(users, users.syncs(func(e *operator.External[string]) { e.Adopt = true }))
		s.remove(w)
		reconciletest.Eventually(t, s.gone(w))
		s.must(users.has("alice")())
	})
	t.Run("under a Kind that is no longer returned", func(t *testing.T) {
		s := newSpace(t)
		users, others := s.directory(), &directory{address: "other " + s.namespace, passwords: map[string]string{}}
		w, mgr := s.withAlice(users, users.syncs())
		mgr.Stop()
		s.act(others.syncs()).Converges(t, allOf(s.isReady("w"), others.has("alice")))
		if s.must(s.get("w", w)); len(w.Status.External) != 2 {
			t.Errorf("the notes are %v", w.Status.External)
		}
		s.remove(w)
		reconciletest.Eventually(t, allOf(s.gone(w), s.hasWarnings("ResourcesLeft")))
		s.must(allOf(users.has("alice"), others.has())())
	})
	t.Run("if Want is nil", func(t *testing.T) {
		s := newSpace(t)
		users := s.directory()
		_, mgr := s.withAlice(users, users.syncs())
		mgr.Stop()
		mgr = s.act(users.syncs(func(e *operator.External[string]) { e.Want = nil }))
		mgr.Converges(t, allOf(s.says("w", operator.ReasonActionFailed, "give it an empty map"), users.has("alice")))
	})
}

func TestOfOwnersThatWantOneNameAtOnceOnlyOneGetsIt(t *testing.T) {
	s := newSpace(t)
	users := s.directory()
	const owners = 4
	for i := range owners {
		s.create(widgetOf(fmt.Sprint("w", i), "alice"))
	}
	// Each owner finds the name free before any of them goes on.
	var checks atomic.Int64
	allChecked := make(chan struct{})
	mgr := s.act(users.syncs(func(e *operator.External[string]) {
		e.Adopt = true
		e.Check = func(ctx context.Context, name, want string) (exists, upToDate bool, err error) {
			exists, upToDate, err = users.CheckUser(ctx, name, want)
			if checks.Add(1) == owners {
				close(allChecked)
			}
			<-allChecked
			return exists, upToDate, err
		}
	}))
	var winners, losers []string
	settled := allOf(s.count(1, apply.ReasonReady, &winners), s.count(owners-1, apply.ReasonNameTaken, &losers))
	mgr.Converges(t, settled)
	mgr.Restart(t).Converges(t, settled)
	for _, name := range losers {
		s.must(s.says(name, apply.ReasonNameTaken, "belongs to Widget "+s.namespace+"/"+winners[0])())
		s.remove(widgetOf(name, ""))
		reconciletest.Eventually(t, s.gone(widgetOf(name, "")))
	}
	s.must(users.changes.is("put alice")())
}

func TestOwnersThatBothNoteANameDoNotFightOverIt(t *testing.T) {
	s := newSpace(t)
	users := s.directory()
	w, mgr := s.withAlice(users, users.syncs())
	mgr.Stop()
	s.must(s.get("w", w))
	restored := widgetOf("restored", "alice")
	s.create(restored)
	restored.Status.External = w.Status.External
	s.must(s.Client.Status().Update(t.Context(), restored))

	mgr = mgr.Restart(t)
	mgr.Converges(t, allOf(s.says("w", apply.ReasonNameTaken, "restored"), s.says("restored", apply.ReasonNameTaken, "/w")))
	s.remove(w)
	reconciletest.Eventually(t, allOf(s.gone(w), s.isReady("restored")))
	s.must(users.changes.is("put alice")())
}

func TestNothingOutsideIsLeftBehindWhereverTheProcessDies(t *testing.T) {
	t.Parallel()
	mortal := func(users *directory) func(*death) actingctrl.WidgetRenderer {
		return func(d *death) actingctrl.WidgetRenderer {
			return users.syncs(func(e *operator.External[string]) {
				e.Put = func(ctx context.Context, name, want string) error {
					return d.step(func() { _ = users.PutUser(ctx, name, want) })
				}
				e.Delete = func(ctx context.Context, name string) error {
					return d.step(func() { _ = users.DeleteUser(ctx, name) })
				}
			}).withLogin().rendering(rendersLogin)
		}
	}
	type survivor = func(func(*death) actingctrl.WidgetRenderer, func() error)
	t.Run("in its creation", func(t *testing.T) {
		t.Parallel()
		dieAfterEachStep(t, func(s space, survive survivor) {
			users, w := s.directory(), widgetOf("w", "alice")
			s.create(w)
			survive(mortal(users), allOf(s.isReady("w"), users.has("alice")))
			s.remove(w)
			reconciletest.Eventually(s.t, s.gone(w))
			s.must(users.has()())
		})
	})
	t.Run("in its deletion", func(t *testing.T) {
		t.Parallel()
		dieAfterEachStep(t, func(s space, survive survivor) {
			users := s.directory()
			w, mgr := s.withAlice(users, users.syncs().rendering(rendersLogin))
			mgr.Stop()
			s.remove(w)
			survive(mortal(users), s.gone(w))
			s.must(allOf(users.has(), s.gone(secret("login", "")))())
		})
	})
}

func TestNothingIsCreatedWhileAnOldDefinitionDropsTheNote(t *testing.T) {
	t.Parallel()
	var current apiextensionsv1.CustomResourceDefinition
	text, err := os.ReadFile("internal/fixture/config/test.example.com_widgets.yaml")
	if err := errors.Join(err, yaml.Unmarshal(text, &current)); err != nil {
		t.Fatal(err)
	}
	old := current.DeepCopy()
	delete(old.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"].Properties, "external")
	controlPlane := reconciletest.Start(t, reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{controllerOf(render(nil)).AddToScheme},
		CRDs:        []*apiextensionsv1.CustomResourceDefinition{old},
	})
	s := space{controlPlane, t, controlPlane.Namespace(t)}
	users := s.directory()
	s.create(widgetOf("w", "alice"))
	mgr := s.act(users.syncs())
	reconciletest.Eventually(t, s.says("w", operator.ReasonActionFailed, "apply the CustomResourceDefinition"))
	s.must(users.has()())

	s.Kubectl(t, "apply", "--server-side", "--force-conflicts", "-f", "internal/fixture/config/test.example.com_widgets.yaml")
	s.create(widgetOf("prompt", "bob")) // Its note is written while the operator's watch has the old definition.
	mgr.Converges(t, allOf(s.isReady("w"), s.isReady("prompt"), users.has("alice", "bob")))
}

func TestOwnerStaysAndSaysWhyWhileItsResourcesCannotBeDeleted(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		breakDown     func(space, *directory)
		reason, words string
	}{
		"the system is down": {
			func(_ space, users *directory) { users.down.Store(true) }, operator.ReasonActionFailed, "the directory is down",
		},
		"the credentials are gone": {
			func(s space, _ *directory) { s.remove(secret("login", "")) }, operator.ReasonInputMissing, "login does not exist",
		},
		"the function waits": {
			func(s space, _ *directory) { s.patch(widgetOf("w", ""), `{"spec": {"secret": "wait"}}`) }, "Busy", "not now",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			users := s.directory()
			s.create(secret("login", ""))
			w, mgr := s.withAlice(users, actor(func(ctx context.Context, w *widget, read actingReader) (actions, error) {
				if w.Spec.Secret == "wait" {
					return actions{operator.Wait("Busy", "not now")}, nil
				}
				return users.syncs().withLogin()(ctx, w, read)
			}))
			mgr.Stop()
			test.breakDown(s, users)
			s.remove(w)
			mgr.Restart(t)
			reconciletest.Eventually(t, allOf(
				s.says("w", test.reason, test.words), s.says("w", test.reason, apply.SkipDeleteHooksAnnotation),
			))
			s.must(s.holds("w", "alice")())

			s.patch(w, skipDeleteHooks)
			reconciletest.Eventually(t, allOf(s.gone(w), s.hasEvent("are left as they are")))
			s.must(users.has("alice")())
		})
	}
}

func TestResourcesGoAfterThePreDeleteHookAndBeforeTheDependents(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]metav1.DeletionPropagation{
		"in the background": metav1.DeletePropagationBackground, "in the foreground": metav1.DeletePropagationForeground,
	} {
		for hooks, hooked := range map[string]bool{"with a hook": true, "with no hook": false} {
			t.Run(name+" "+hooks, func(t *testing.T) {
				s := newCollectedSpace(t)
				users := s.directory()
				objects := func(ctx context.Context, w *widget, read actingReader) (actingObjects, error) {
					all, err := rendersLogin(ctx, w, read)
					if hooked {
						all.Jobs = []*batchv1.Job{apply.Hook(apply.PreDelete, job("backup", "app"))}
					}
					return all, err
				}
				w, mgr := s.withAlice(users, users.syncs().withLogin().rendering(objects))
				mgr.Stop()
				s.remove(w, client.PropagationPolicy(policy))
				reconciletest.Eventually(t, s.collectedInForeground("w"))
				mgr = mgr.Restart(t)
				if hooked {
					reconciletest.Eventually(t, s.exists("backup", &batchv1.Job{}))
					mgr.Resync(t)
					s.must(users.has("alice")())
					s.must(reconciletest.CompleteJob(t.Context(), s.Client, s.key("backup")))
				}
				reconciletest.Eventually(t, s.gone(w))
				s.must(allOf(users.has(), s.gone(secret("login", "")))())
			})
		}
	}
}

func TestCredentialsOutlastAForegroundDeletionDuringTheFirstPut(t *testing.T) {
	s := newCollectedSpace(t)
	users, w := s.directory(), widgetOf("w", "alice")
	s.create(w)
	collected := make(chan struct{})
	s.act(users.syncs(func(e *operator.External[string]) {
		e.Put = func(ctx context.Context, name, want string) error {
			defer func() { <-collected }()
			return users.PutUser(ctx, name, want)
		}
	}).withLogin().rendering(rendersLogin))
	reconciletest.Eventually(t, users.has("alice"))
	s.remove(w, foreground)
	reconciletest.Eventually(t, s.collectedInForeground("w"))
	close(collected)
	reconciletest.Eventually(t, allOf(s.gone(w), users.has()))
}

func TestPausedOwnerHasNoActionsUntilItIsDeleted(t *testing.T) {
	s := newSpace(t)
	users := s.directory()
	w, mgr := s.withAlice(users, users.syncs())
	s.patch(w, pause)
	reconciletest.Eventually(t, s.says("w", apply.ReasonPaused, ""))
	users.set("alice", "edited")
	s.patch(w, `{"spec": {"text": "bob"}}`)
	mgr.Converges(t, allOf(s.says("w", apply.ReasonPaused, ""), users.changes.is("put alice")))
	s.remove(w)
	reconciletest.Eventually(t, allOf(s.gone(w), users.has()))
}

func TestOwnerWithNotesGetsItsFinalizerBackAfterAReplace(t *testing.T) {
	t.Parallel()
	for name, metadata := range map[string]metav1.ObjectMeta{
		"as it was": {}, "paused": obstacles[apply.ReasonPaused], "failing to render": obstacles[operator.ReasonRenderFailed],
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t)
			users := s.directory()
			noObjects := func(_ context.Context, w *widget, _ actingReader) (actingObjects, error) {
				if w.Labels["broken"] != "" {
					return actingObjects{}, errors.New("it is broken")
				}
				return actingObjects{}, nil
			}
			w, _ := s.withAlice(users, users.syncs().rendering(noObjects))
			s.replace(w, metadata)
			reconciletest.Eventually(t, s.hasFinalizers("w", 1))
			s.remove(w)
			reconciletest.Eventually(t, s.gone(w))
			s.must(users.changes.is("put alice", "delete alice")())
		})
	}
}

// A statusSetter sets the whole status in both of the methods that may set it.
type statusSetter struct{ actor }

func (statusSetter) ObserveWidget(_ context.Context, w *widget, _ apply.Result) error {
	w.Status = testv1.WidgetStatus{Conditions: w.Status.Conditions, ObservedGeneration: w.Generation, Objects: 1}
	return nil
}

func (r statusSetter) WidgetActions(ctx context.Context, w *widget, read actingReader) (actions, error) {
	w.Status.External = nil
	return r.actor(ctx, w, read)
}

func TestNotesSurviveAFunctionThatSetsTheWholeStatus(t *testing.T) {
	s := newSpace(t)
	users := s.directory()
	w, mgr := s.withAlice(users, statusSetter{users.syncs()})
	mgr.Converges(t, s.isReady("w"))
	s.remove(w)
	reconciletest.Eventually(t, allOf(s.gone(w), users.has()))
}

func TestFailedSyncStopsEverythingButTheSyncsAfterIt(t *testing.T) {
	s := newSpace(t)
	users, broken := s.directory(), &directory{address: "broken " + s.namespace}
	broken.down.Store(true)
	var later journal
	s.create(widgetOf("w", ""))
	mgr := s.act(actor(func(context.Context, *widget, actingReader) (actions, error) {
		return actions{operator.Sync(broken.external("a")), operator.Sync(users.external("b")), later.do("go on")}, nil
	}))
	mgr.Converges(t, allOf(
		s.says("w", operator.ReasonActionFailed, "the directory is down"), users.has("b"), later.is(),
		s.hasWarnings(operator.ReasonActionFailed),
	))
}

func TestSystemThatLiesAboutAPutBacksOff(t *testing.T) {
	s := newSpace(t)
	users := s.directory()
	s.create(widgetOf("w", "alice"))
	s.act(users.syncs(func(e *operator.External[string]) {
		e.Put = func(context.Context, string, string) error { return nil }
	}))
	reconciletest.Eventually(t, s.says("w", operator.ReasonActionFailed, "again and again"))
}
