package operator_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// keepsItsPassword renders a Secret with the password that it already has, and a URL made from
// that. The Widget's text is the Secret's type, which cannot be changed in place.
var keepsItsPassword render = func(ctx context.Context, w *widget, read reader) (objects, error) {
	password := rand.Text()
	live, err := read.GetSecret(ctx, client.ObjectKey{Name: w.Name})
	switch {
	case err == nil:
		password = string(live.Data["password"])
	case !apierrors.IsNotFound(err):
		return objects{}, err
	}
	credentials := secret(w.Name, password)
	credentials.StringData["url"] = "db://" + password
	credentials.Type = corev1.SecretType(w.Spec.Text)
	return objects{Secrets: []*corev1.Secret{credentials}}, nil
}

// hasPassword is a check that the Secret of keepsItsPassword has the password, and its URL too.
func (s space) hasPassword(name, want string) func() error {
	return func() error {
		var stored corev1.Secret
		if err := s.get(name, &stored); err != nil {
			return err
		}
		if string(stored.Data["password"]) != want || string(stored.Data["url"]) != "db://"+want {
			return fmt.Errorf("Secret %s holds %q, want the password %q", name, stored.Data, want)
		}
		return nil
	}
}

func TestNoEditOfAPasswordThatIsReadBackIsUndone(t *testing.T) {
	const owners, editsEach = 4, 250
	s := newSpace(t)
	mgr := s.run(keepsItsPassword)
	for i := range owners {
		s.create(&widget{ObjectMeta: named(fmt.Sprint("w", i))})
		reconciletest.Eventually(t, s.says(fmt.Sprint("w", i), apply.ReasonReady, ""))
	}
	versions, err := s.Client.Watch(t.Context(), &corev1.SecretList{}, client.InNamespace(s.namespace))
	s.must(err)
	defer versions.Stop()

	var users sync.WaitGroup
	defer users.Wait()
	for i := range owners {
		users.Go(func() {
			for edit := 1; edit <= editsEach; edit++ {
				target := &corev1.Secret{ObjectMeta: named(fmt.Sprint("w", i))}
				target.Namespace = s.namespace
				patch := fmt.Appendf(nil, `{"stringData": {"password": "%d"}}`, edit)
				if err := s.Client.Patch(t.Context(), target, client.RawPatch(types.MergePatchType, patch)); err != nil {
					t.Error(err)
				}
				time.Sleep(time.Duration(edit%8) * time.Millisecond) // Edits then land in every part of a pass.
			}
		})
	}

	latest, undone := map[string]int{}, 0
	for finished := 0; finished < owners; {
		stored := (<-versions.ResultChan()).Object.(*corev1.Secret)
		edit, _ := strconv.Atoi(string(stored.Data["password"]))
		switch {
		case edit < latest[stored.Name]:
			undone++
		case edit == editsEach && latest[stored.Name] < edit:
			finished++
		}
		latest[stored.Name] = max(latest[stored.Name], edit)
	}
	if undone > 0 {
		t.Fatalf("%d of %d edits were undone", undone, owners*editsEach)
	}
	mgr.Converges(t, func() (err error) {
		for name := range latest {
			err = errors.Join(err, s.hasPassword(name, fmt.Sprint(editsEach))(), s.says(name, apply.ReasonReady, "")())
		}
		return err
	})
}

func TestEditBetweenTheRenderingAndItsWriteStays(t *testing.T) {
	s := newSpace(t)
	s.create(&widget{ObjectMeta: named("w")})
	first := s.run(keepsItsPassword)
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
	first.Stop()

	s.patch(secret("w", ""), `{"stringData": {"password": "one"}}`)
	edit := sync.OnceFunc(func() { s.patch(secret("w", ""), `{"stringData": {"password": "two"}}`) })
	mgr := s.run(render(func(ctx context.Context, w *widget, read reader) (objects, error) {
		defer edit()
		return keepsItsPassword(ctx, w, read)
	}))
	mgr.Converges(t, s.hasPassword("w", "two"))
}

// retyped leaves a Widget whose Secret has to be recreated, with no operator running. done is a
// check that the Secret has its new type, and intact that it has its old password and no helper is left.
func (s space) retyped() (done, intact func() error) {
	w := &widget{ObjectMeta: named("w")}
	s.create(w)
	mgr := s.run(keepsItsPassword)
	reconciletest.Eventually(s.t, s.says("w", apply.ReasonReady, ""))
	mgr.Stop()
	var old corev1.Secret
	s.must(s.get("w", &old))
	s.patch(w, `{"spec": {"text": "example.com/login"}}`)

	return s.says("w", apply.ReasonReady, ""), func() error {
		var all corev1.SecretList
		s.must(s.Client.List(s.t.Context(), &all, client.InNamespace(s.namespace)))
		if len(all.Items) != 1 || all.Items[0].Type != "example.com/login" {
			return fmt.Errorf("there are %d Secrets, or the type is the old one", len(all.Items))
		}
		return s.hasPassword("w", string(old.Data["password"]))()
	}
}

func TestPasswordOutlastsAnyFailedWriteOfARecreation(t *testing.T) {
	t.Parallel()
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		s := sequentialSpace(t)
		done, intact := s.retyped()
		controller := testv1ctrl.NewWidgetController(keepsItsPassword, s.options())
		mgr := s.Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace), fault)
		reconciletest.Eventually(t, done)
		mgr.Resync(t)
		s.must(intact())
	})
}

func TestPasswordOutlastsDeathAfterAnyWriteOfARecreation(t *testing.T) {
	t.Parallel()
	dieAfterEachWrite(t, func(s space, run func(reconciletest.Setup, func() error) *reconciletest.Manager) {
		done, intact := s.retyped()
		mgr := run(testv1ctrl.NewWidgetController(keepsItsPassword, s.options()).Setup, done)
		reconciletest.Eventually(s.t, done)
		mgr.Resync(s.t)
		s.must(intact())
	})
}

func TestValueInAWorkloadOutlastsAnyFailedWriteOfARecreation(t *testing.T) {
	t.Parallel()
	keepsItsImage := render(func(ctx context.Context, w *widget, read reader) (objects, error) {
		workload := deployment("app"+w.Spec.Text, rand.Text())
		workload.Name = "w"
		live, err := read.GetDeployment(ctx, client.ObjectKey{Name: "w"})
		if err == nil {
			workload.Spec.Template.Spec.Containers[0].Image = live.Spec.Template.Spec.Containers[0].Image
		}
		return objects{Deployments: []*appsv1.Deployment{apply.Recreate(workload)}}, client.IgnoreNotFound(err)
	})
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		s, w := sequentialSpace(t), &widget{ObjectMeta: named("w")}
		controller := testv1ctrl.NewWidgetController(keepsItsImage, s.options())
		s.create(w)
		s.Run(t, controller.Setup, reconciletest.InNamespaces(s.namespace), fault)
		var before, after appsv1.Deployment
		reconciletest.Eventually(t, s.says("w", apply.ReasonProgressing, ""))
		s.must(s.get("w", &before))

		s.patch(w, `{"spec": {"text": "2"}}`)
		reconciletest.Eventually(t, s.says("w", apply.ReasonProgressing, "waiting for Deployment"))
		s.must(s.get("w", &after))
		was, is := before.Spec.Template.Spec.Containers[0].Image, after.Spec.Template.Spec.Containers[0].Image
		if was != is || after.UID == before.UID {
			t.Errorf("%s with the image %s became %s with %s", before.UID, was, after.UID, is)
		}
	})
}
