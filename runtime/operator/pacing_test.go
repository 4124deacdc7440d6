package operator_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	full "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/full/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const rolloutLabel = "reconciler-gen.dev/rollout"

// A build renders a Widget's dependents as one release of an operator does.
type build func(w *widget) []client.Object

// A fleet is an operator with one place among the rollouts, and its Widgets.
// A Deployment with the image "bad" never rolls out.
type fleet struct {
	space
	nodes *reconciletest.Nodes
	mgr   *reconciletest.Manager
}

func newFleet(s space, owners ...string) *fleet {
	f := &fleet{space: s, nodes: reconciletest.PlayNodes(s.t, s.Cluster, s.namespace)}
	f.nodes.Hold(func(obj client.Object) bool {
		d, ok := obj.(*appsv1.Deployment)
		return ok && imageOf(d) == "bad"
	})
	for _, name := range owners {
		f.create(&widget{ObjectMeta: named(name)})
	}
	return f
}

func imageOf(d *appsv1.Deployment) string { return d.Spec.Template.Spec.Containers[0].Image }

func (f *fleet) controller(b build) operator.Controller {
	render := whileLabelled(func(_ context.Context, w *widget, _ full.WidgetReader) ([]client.Object, error) {
		return b(w), nil
	})
	options := f.options()
	options.Apply.MaxRollouts = 1
	return full.NewWidgetController(full.WidgetRendererFunc(
		func(ctx context.Context, w *widget, read full.WidgetReader) (full.WidgetObjects, error) {
			manifests, err := render(ctx, w, read)
			return full.WidgetObjects{Manifests: manifests}, err
		}), options)
}

// deploy replaces the running build.
func (f *fleet) deploy(b build, options ...reconciletest.Option) {
	f.stop()
	f.mgr = f.Run(f.t, f.controller(b).Setup, append(options, reconciletest.InNamespaces(f.namespace))...)
}

func (f *fleet) stop() {
	if f.mgr != nil {
		f.mgr.Stop()
	}
}

func (f *fleet) planOf(b build, args ...string) output {
	args = append([]string{"plan", "--kubeconfig", f.Kubeconfig, "--namespace", f.namespace}, args...)
	return execute(f.t, "", args, f.controller(b))
}

// await waits until n Widgets have the reason.
func (f *fleet) await(n int, reason string) {
	f.t.Helper()
	reconciletest.Eventually(f.t, f.count(n, reason, new([]string)))
}

// stalls waits until the operator is at rest, with one Widget rolling out and the given number queued.
func (f *fleet) stalls(queued int) (holder string, waiting []string) {
	f.t.Helper()
	var rolling []string
	f.mgr.Converges(f.t, func() error {
		return errors.Join(
			f.count(1, apply.ReasonProgressing, &rolling)(), f.count(queued, apply.ReasonRolloutQueued, &waiting)())
	})
	return rolling[0], waiting
}

func (f *fleet) deployments(matches func(*appsv1.Deployment) bool) (names []string) {
	var all appsv1.DeploymentList
	f.must(f.Client.List(f.t.Context(), &all, client.InNamespace(f.namespace)))
	for _, d := range all.Items {
		if matches(&d) {
			names = append(names, d.Name)
		}
	}
	return names
}

// running is a check that exactly the named Deployments have the image.
func (f *fleet) running(image string, want ...string) func() error {
	return func() error {
		got := f.deployments(func(d *appsv1.Deployment) bool { return imageOf(d) == image })
		if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("%q have the image %s, want %q", got, image, want)
		}
		return nil
	}
}

func (f *fleet) noPlaceIsHeld() error {
	if held := f.deployments(func(d *appsv1.Deployment) bool { return d.Labels[rolloutLabel] != "" }); held != nil {
		return fmt.Errorf("%q hold a place", held)
	}
	return nil
}

// setStatus patches the status of a workload as its controller would for its current generation.
func (f *fleet) setStatus(obj client.Object, fields string) {
	f.t.Helper()
	f.must(f.get(obj.GetName(), obj))
	patch := fmt.Sprintf(`{"status": {"observedGeneration": %d, %s}}`, obj.GetGeneration(), fields)
	f.must(f.Client.Status().Patch(f.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func serving(image string) build {
	return func(w *widget) []client.Object { return []client.Object{deployment(w.Name, image)} }
}

func TestPlaceEndsWithItsOwnerOrItsRollout(t *testing.T) {
	t.Parallel()
	orphan := func(f *fleet, holder string) {
		w := &widget{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: holder}}
		f.must(f.Client.Delete(f.t.Context(), w, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
		reconciletest.Eventually(f.t, f.gone(w))
	}
	finishesWhile := func(patch, reason string) func(*fleet, string) {
		return func(f *fleet, holder string) {
			f.patch(&widget{ObjectMeta: named(holder)}, patch)
			f.mgr.Converges(f.t, f.says(holder, reason, ""))
			f.must(f.running("bad", holder)())
			f.must(reconciletest.RollOut(f.t.Context(), f.Client, f.key(holder)))
		}
	}
	for name, end := range map[string]func(f *fleet, holder string){
		"the owner orphans its dependents": orphan,
		"it does so while the operator is down": func(f *fleet, holder string) {
			f.stop()
			orphan(f, holder)
			f.deploy(serving("bad"))
		},
		"another finalizer delays its deletion": func(f *fleet, holder string) {
			w := &widget{ObjectMeta: named(holder)}
			f.patch(w, `{"metadata": {"finalizers": ["example.com/hold"]}}`)
			f.must(f.Client.Delete(f.t.Context(), w))
		},
		"a copy of its workload is left": func(f *fleet, holder string) {
			var original appsv1.Deployment
			f.must(f.get(holder, &original))
			copied := deployment("copy", "copy")
			copied.Labels, copied.Annotations = original.Labels, original.Annotations
			f.create(copied)
			f.must(reconciletest.RollOut(f.t.Context(), f.Client, f.key(holder)))
		},
		"it lacks an input": finishesWhile(`{"metadata": {"labels": {"waiting": "yes"}}}`, operator.ReasonInputMissing),
		"it is invalid":     finishesWhile(`{"metadata": {"labels": {"invalid": "yes"}}}`, apply.ReasonApplyFailed),
		"it is paused":      finishesWhile(pause, apply.ReasonPaused),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(newCollectedSpace(t), "a", "b")
			f.deploy(serving("good"))
			f.await(2, apply.ReasonReady)
			f.deploy(serving("bad"))
			holder, _ := f.stalls(1)
			end(f, holder)
			reconciletest.Eventually(t, f.running("bad", "a", "b"))
		})
	}
}

// migrating has a hook that runs for each version, and then a Deployment in each of two waves.
func migrating(version, image string) build {
	return func(w *widget) []client.Object {
		return []client.Object{
			apply.Hook(apply.PreSync, job(w.Name+"-migrate", "migrate:"+version)),
			deployment(w.Name+"-first", "db"), apply.Wave(1, deployment(w.Name+"-second", image)),
		}
	}
}

func TestPlaceIsTakenBeforeTheHookAndOutlastsARestart(t *testing.T) {
	f := newFleet(newSpace(t), "a", "b")
	f.deploy(migrating("1", "app:1"))
	f.await(2, apply.ReasonReady)
	release := f.nodes.Hold(reconciletest.Named("a-migrate", "b-migrate"))
	var holder string
	var queued []string
	for range 2 {
		f.deploy(migrating("2", "app:2"))
		holder, queued = f.stalls(1)
	}
	var migration batchv1.Job
	f.must(f.get(queued[0]+"-migrate", &migration))
	if image := migration.Spec.Template.Spec.Containers[0].Image; image != "migrate:1" {
		t.Errorf("the queued owner has run %s", image)
	}

	t.Log("An owner that cannot go on with its rollout gives its place up, and asks again later.")
	f.patch(&widget{ObjectMeta: named(holder)}, `{"metadata": {"labels": {"waiting": "yes"}}}`)
	reconciletest.Eventually(t, f.says(queued[0], apply.ReasonProgressing, "Job"))
	f.patch(&widget{ObjectMeta: named(holder)}, `{"metadata": {"labels": null}}`)
	reconciletest.Eventually(t, f.says(holder, apply.ReasonRolloutQueued, ""))
	release()
	f.await(2, apply.ReasonReady)
	f.must(errors.Join(f.running("app:2", "a-second", "b-second")(), f.noPlaceIsHeld()))
}

func TestOwnerWithAnUnhealthyEarlierWaveTakesNoPlace(t *testing.T) {
	f := newFleet(newSpace(t), "sick")
	f.deploy(migrating("1", "app:1"))
	f.await(1, apply.ReasonReady)
	recovers := f.nodes.Fail(reconciletest.Named("sick-first"))
	f.create(&widget{ObjectMeta: named("sound")})
	f.await(1, apply.ReasonDegraded)
	reconciletest.Eventually(t, f.says("sound", apply.ReasonReady, ""))

	f.deploy(migrating("2", "app:2"))
	f.mgr.Converges(t, func() error { return errors.Join(f.running("app:2", "sound-second")(), f.noPlaceIsHeld()) })

	t.Log("Once the wave is healthy, the owner waits for a place like any other.")
	f.deploy(migrating("3", "bad"))
	reconciletest.Eventually(t, f.running("bad", "sound-second"))
	recovers()
	f.mgr.Converges(t, f.says("sick", apply.ReasonRolloutQueued, ""))
	f.must(f.running("bad", "sound-second")())
}

func TestQueuedOwnerWhoseEarlierWaveFailsNeitherGoesOnNorTakesAPlace(t *testing.T) {
	f := newFleet(newSpace(t), "a", "b")
	f.deploy(migrating("1", "app:1"))
	f.await(2, apply.ReasonReady)
	f.deploy(migrating("2", "bad"))
	holder, queued := f.stalls(1)
	recovers := f.nodes.Fail(reconciletest.Named(queued[0] + "-first"))
	reconciletest.Eventually(t, func() error {
		var first appsv1.Deployment
		if err := f.get(queued[0]+"-first", &first); err != nil || first.Status.ReadyReplicas > 0 {
			return errors.Join(err, errors.New("it is still ready"))
		}
		return nil
	})
	f.mgr.Quiet(t)
	f.must(reconciletest.RollOut(t.Context(), f.Client, f.key(holder+"-second")))
	f.mgr.Converges(t, func() error { return errors.Join(f.says(holder, apply.ReasonReady, "")(), f.noPlaceIsHeld()) })
	f.must(f.says(queued[0], apply.ReasonRolloutQueued, "")())
	recovers()
	reconciletest.Eventually(t, f.running("bad", "a-second", "b-second"))
}

func hasReloaded(d *appsv1.Deployment) bool {
	return d.Spec.Template.Annotations["reconciler-gen.dev/reloaded"] != ""
}

// holdReloads keeps each Deployment that has reloaded from rolling out.
func (f *fleet) holdReloads() (release func()) {
	return f.nodes.Hold(func(obj client.Object) bool {
		d, ok := obj.(*appsv1.Deployment)
		return ok && hasReloaded(d)
	})
}

func reloadingFrom(image string, secrets ...string) func(name string) *appsv1.Deployment {
	return func(name string) *appsv1.Deployment {
		d := deployment(name, image)
		for _, secret := range secrets {
			d.Spec.Template.Spec.Containers[0].EnvFrom = append(d.Spec.Template.Spec.Containers[0].EnvFrom, fromSecret(secret))
		}
		return apply.Reload(d)
	}
}

func TestEachOutsideInputHasPlacesOfItsOwn(t *testing.T) {
	f := newFleet(newSpace(t), "a", "b", "c", "d")
	f.create(secret("shared", "1"), secret("a", "1"), secret("b", "1"), secret("c", "1"), secret("d", "1"))
	reading := func(image string) build {
		return func(w *widget) []client.Object {
			return []client.Object{reloadingFrom(image, "shared", w.Name)(w.Name)}
		}
	}
	f.deploy(reading("app:1"))
	f.await(4, apply.ReasonReady)

	t.Log("Two users break their own Secrets, and hold up neither each other nor a build.")
	f.holdReloads()
	f.patch(secret("a", ""), `{"stringData": {"password": "wrong"}}`)
	f.patch(secret("b", ""), `{"stringData": {"password": "wrong"}}`)
	f.await(2, apply.ReasonProgressing)
	f.deploy(reading("app:2"))
	f.mgr.Converges(t, f.running("app:2", "a", "b", "c", "d"))
	f.await(2, apply.ReasonReady)

	t.Log("A Secret that all of them read is still paced.")
	f.patch(secret("shared", ""), `{"stringData": {"password": "wrong"}}`)
	var names []string
	f.mgr.Converges(t, f.count(1, apply.ReasonRolloutQueued, &names))
	if reloaded := f.deployments(hasReloaded); len(reloaded) != 3 {
		t.Errorf("%q have reloaded, want all but one", reloaded)
	}
}

func TestUsersEditOfASecretInTheSetHoldsUpNoBuild(t *testing.T) {
	f := newFleet(newSpace(t), "create-only", "extended", "sound")
	withLogin := func(image string) build {
		return func(w *widget) []client.Object {
			login := secret(w.Name, "1")
			if w.Name == "create-only" {
				login = apply.CreateOnly(login)
			}
			return []client.Object{login, reloadingFrom(image, w.Name)(w.Name)}
		}
	}
	f.deploy(withLogin("app:1"))
	f.await(3, apply.ReasonReady)
	f.holdReloads()
	f.patch(secret("create-only", ""), `{"stringData": {"password": "wrong"}}`)
	f.patch(secret("extended", ""), `{"stringData": {"theirs": "wrong"}}`)
	f.await(2, apply.ReasonProgressing)
	f.deploy(withLogin("app:2"))
	reconciletest.Eventually(t, f.running("app:2", "create-only", "extended", "sound"))
}

func TestBuildThatChangesASecretInTheSetIsPaced(t *testing.T) {
	f := newFleet(newSpace(t), "a", "b", "c")
	withPassword := func(password string) build {
		return func(w *widget) []client.Object {
			return []client.Object{
				secret(w.Name, password), secret(w.Name+"-unread", password), reloadingFrom("app", w.Name)(w.Name),
			}
		}
	}
	f.deploy(withPassword("old"))
	f.await(3, apply.ReasonReady)
	release := f.holdReloads()
	f.deploy(withPassword("new"))
	_, queued := f.stalls(2)
	for _, name := range queued {
		f.must(errors.Join(f.stores(name, "old")(), f.stores(name+"-unread", "old")()))
	}
	release()
	f.await(3, apply.ReasonReady)

	t.Log("The repair of an edited Secret restarts nothing, so it needs no place.")
	f.deploy(func(w *widget) []client.Object {
		return []client.Object{secret(w.Name, "new"), reloadingFrom("bad", w.Name)(w.Name)}
	})
	_, queued = f.stalls(2)
	f.patch(secret(queued[0], ""), `{"stringData": {"password": "edited"}}`)
	f.mgr.Converges(t, f.stores(queued[0], "new"))
	f.await(2, apply.ReasonRolloutQueued)
}

func TestBuildThatRenamesAWorkloadIsPaced(t *testing.T) {
	f := newFleet(newSpace(t), "a", "b", "c")
	renamed := func(image string) build {
		return func(w *widget) []client.Object { return []client.Object{deployment(w.Name+"-new", image)} }
	}
	f.deploy(serving("good"))
	f.await(3, apply.ReasonReady)
	for range 2 {
		f.deploy(renamed("bad"))
		holder, queued := f.stalls(2)
		f.must(errors.Join(f.running("bad", holder+"-new")(), f.running("good", queued...)()))
	}
	f.deploy(renamed("fixed"))
	f.mgr.Converges(t, func() error {
		return errors.Join(f.running("fixed", "a-new", "b-new", "c-new")(), f.running("good")(), f.noPlaceIsHeld())
	})
}

func statefulSet(name, image string) *appsv1.StatefulSet {
	d := deployment(name, image)
	return &appsv1.StatefulSet{
		ObjectMeta: d.ObjectMeta,
		Spec:       appsv1.StatefulSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template},
	}
}

func TestPlaceIsHeldUntilThePodsAreAvailable(t *testing.T) {
	f := newFleet(newSpace(t), "a", "b")
	warmingUp := func(image string) build {
		return func(w *widget) []client.Object {
			db := statefulSet(w.Name, image)
			db.Spec.MinReadySeconds = 30
			return []client.Object{db}
		}
	}
	f.deploy(warmingUp("db:1"))
	f.await(2, apply.ReasonReady)
	f.nodes.Hold(reconciletest.Named("a", "b"))
	f.deploy(warmingUp("db:2"))
	holder, queued := f.stalls(1)

	f.setStatus(statefulSet(holder, ""), `"availableReplicas": 0`)
	if still, _ := f.stalls(1); still != holder {
		t.Fatalf("%s has lost its place", holder)
	}
	f.setStatus(statefulSet(holder, ""), `"availableReplicas": 1`)
	reconciletest.Eventually(t, f.says(queued[0], apply.ReasonProgressing, ""))
}

func TestWorkloadThatKeepsItsPodsIsHealthyAndTakesNoPlace(t *testing.T) {
	f := newFleet(newSpace(t), "a", "b")
	keeping := func(image string, paused bool) build {
		return func(w *widget) []client.Object {
			d := deployment(w.Name, image)
			d.Spec.Paused = paused
			agent := &appsv1.DaemonSet{ObjectMeta: named(w.Name), Spec: appsv1.DaemonSetSpec{
				Selector: d.Spec.Selector, Template: d.Spec.Template,
				UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType},
			}}
			return []client.Object{d, agent}
		}
	}
	f.deploy(keeping("app:1", true))
	f.await(2, apply.ReasonReady)
	f.nodes.Hold(reconciletest.Named("a", "b"))
	f.stop()
	f.planOf(keeping("app:2", true)).expect(t, 1, "Pods would restart in 0 workloads.\n")
	f.deploy(keeping("app:2", true))
	f.mgr.Converges(t, func() error { return errors.Join(f.running("app:2", "a", "b")(), f.noPlaceIsHeld()) })
	for _, name := range []string{"a", "b"} {
		f.setStatus(deployment(name, ""), `"updatedReplicas": 0`)
		f.setStatus(&appsv1.DaemonSet{ObjectMeta: named(name)}, `"updatedNumberScheduled": 0`)
	}
	f.await(2, apply.ReasonReady)

	t.Log("Resuming a Deployment lets its new template loose, so that is paced.")
	f.deploy(keeping("app:2", false))
	f.stalls(1)
}

func TestScalingAQueuedOwnerChangesOnlyItsReplicas(t *testing.T) {
	f := newFleet(newSpace(t))
	scalable := func(image string) build {
		return func(w *widget) []client.Object {
			d := deployment(w.Name, image)
			d.Spec.Replicas = new(w.Spec.Instances)
			return []client.Object{apply.Hook(apply.PreSync, job(w.Name, image)), d}
		}
	}
	for _, name := range []string{"a", "b"} {
		f.create(&widget{ObjectMeta: named(name), Spec: testv1.WidgetSpec{Instances: 1}})
	}
	f.deploy(scalable("good"))
	f.await(2, apply.ReasonReady)
	f.deploy(scalable("bad"))
	holder, queued := f.stalls(1)
	scale := func(replicas int) {
		f.Kubectl(t, "scale", "--namespace", f.namespace, "widget/"+queued[0], fmt.Sprint("--replicas=", replicas))
	}
	follows := func(replicas int32) func() error {
		return func() error {
			var d appsv1.Deployment
			if err := f.get(queued[0], &d); err != nil || *d.Spec.Replicas != replicas {
				return errors.Join(err, fmt.Errorf("it does not have %d replicas", replicas))
			}
			return errors.Join(f.running("bad", holder)(), f.says(queued[0], apply.ReasonRolloutQueued, "")())
		}
	}
	scale(3)
	f.mgr.Converges(t, follows(3))
	f.stop()
	scale(2)
	f.deploy(scalable("bad"))
	f.mgr.Converges(t, follows(2))

	t.Log("Any other edit still lets the owner go first.")
	f.patch(&widget{ObjectMeta: named(queued[0])}, `{"spec": {"text": "edited"}}`)
	reconciletest.Eventually(t, f.running("bad", "a", "b"))
}

// stores is a check that a Secret has the password.
func (f *fleet) stores(name, password string) func() error {
	return func() error {
		var live corev1.Secret
		if err := f.get(name, &live); err != nil || string(live.Data["password"]) == password {
			return err
		}
		return fmt.Errorf("the Secret %s has the password %q, want %q", name, live.Data["password"], password)
	}
}
