package apply_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// ran records each Job that the operator creates, and has it succeed unless it is named "fails".
type ran struct {
	mu   sync.Mutex
	seen sets.Set[types.UID]
	jobs []string
}

// runJobs plays the Jobs of o's namespace, and notes for each which of the ConfigMaps named c and d exist.
func (o *operator) runJobs() *ran {
	r := &ran{seen: sets.New[types.UID]()}
	ctx, cancel := context.WithCancel(o.t.Context())
	var playing sync.WaitGroup
	o.t.Cleanup(func() { cancel(); playing.Wait() })
	playing.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			var jobs batchv1.JobList
			_ = o.other.List(ctx, &jobs, client.InNamespace(o.namespace)) // The next look tries again.
			for _, j := range jobs.Items {
				r.play(ctx, o, &j)
			}
		}, 20*time.Millisecond)
	})
	return r
}

func (r *ran) play(ctx context.Context, o *operator, j *batchv1.Job) {
	if len(j.Status.Conditions) > 0 {
		return
	}
	line := j.Name
	for _, name := range []string{"c", "d"} {
		if o.other.Get(ctx, o.key(configMap(name)), &corev1.ConfigMap{}) == nil {
			line += " +" + name
		}
	}
	r.mu.Lock()
	if !r.seen.Has(j.UID) {
		r.jobs = append(r.jobs, line)
	}
	r.seen.Insert(j.UID)
	r.mu.Unlock()
	finish := reconciletest.CompleteJob
	if j.Name == "fails" {
		finish = reconciletest.FailJob
	}
	_ = finish(ctx, o.other, client.ObjectKeyFromObject(j))
}

// take returns the Jobs that have run since the last call.
func (r *ran) take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	jobs := r.jobs
	r.jobs = nil
	return jobs
}

// settle has the loop apply objects until they are ready, and asserts that it is then quiet.
func (o *operator) settle(objects ...client.Object) {
	o.t.Helper()
	o.follow(objects...)
	o.awaitReady()
	o.Quiet(o.t)
}

func helmJob(name, hooks, image string, more ...string) string {
	return fmt.Sprintf(`
{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {helm.sh/hook: %q, %s}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: %q}]}}}}
---`, name, hooks, strings.Join(more, ", "), image)
}

func TestHookServesInEachOfItsPhases(t *testing.T) {
	t.Parallel()
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		o := launch(t, func(o *operator) { o.tuning = append(o.tuning, fault) })
		jobs := o.runJobs()
		both := apply.HookDelete(apply.Hook(apply.PostSync, apply.Hook(apply.PreSync, job("both", "j:1"))), apply.HookSucceeded)
		account := decode(t, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, annotations: {argocd.argoproj.io/hook: "PreSync,PostSync", argocd.argoproj.io/hook-delete-policy: HookSucceeded}}}`)[0]
		o.follow(both, account, configMap("c"))
		o.awaitReady()
		o.awaitGone(both, account)
		equal(t, "runs", jobs.take(), []string{"both", "both +c"})
	})
}

func TestSupportHookIsThereForEachPhase(t *testing.T) {
	o := start(t)
	set := append(decode(t, helmJob("before", "pre-install,pre-upgrade", "j:1")+helmJob("after", "post-install,post-upgrade", "j:1")+`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, annotations: {helm.sh/hook: "pre-install,pre-upgrade,post-install,post-upgrade", helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}}}`), configMap("c"))
	did(t, o.apply(set...), "Created ServiceAccount a", "Created Job before", "Waiting ConfigMap c", "Waiting ServiceAccount a", "Waiting Job after")
	o.complete(job("before", ""))
	did(t, o.apply(set...), "Created ConfigMap c", "Created ServiceAccount a", "Created Job after")
	o.complete(job("after", ""))
	did(t, o.apply(set...), "Deleted ServiceAccount a")
	o.rests(set...)
}

func TestInstallAndUpgradeHooksRunOnlyThen(t *testing.T) {
	o := start(t)
	jobs := o.runJobs()
	set := func(version string) []client.Object {
		return append(decode(t, helmJob("upgrade", "pre-upgrade", "j:"+version)+helmJob("seed-"+version, "post-install", "j:1")),
			apply.Hook(apply.PreInstall, job("typed", "j:"+version)), configMap("c", "k", version))
	}
	equal(t, "installed before the first pass", apply.Installed(get(o, o.owner)), false)
	o.settle(set("1")...)
	equal(t, "at the install", jobs.take(), []string{"typed", "seed-1 +c"})
	equal(t, "installed", apply.Installed(get(o, o.owner)), true)

	o.restart()
	o.settle(set("1")...)
	equal(t, "after a restart", jobs.take(), nil)
	o.settle(set("2")...)
	equal(t, "at an upgrade", jobs.take(), []string{"upgrade +c"})

	o.handle(func(ctx context.Context, owner *Widget) (apply.Result, error) { return o.applier.Delete(ctx, owner) })
	o.awaitGone(configMap("c"))
	o.settle(set("2")...)
	equal(t, "at a second install", jobs.take(), []string{"typed", "seed-2 +c"})
}

func TestHookFollowsWhatItReads(t *testing.T) {
	o := start(t)
	jobs := o.runJobs()
	set := func(password, script string) []client.Object {
		reader := migration("m:1")
		reader.Spec.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "script"}}}}
		return []client.Object{
			apply.Hook(apply.PreSync, secret("login", "k", password)), apply.Hook(apply.PreSync, frozen(secret("frozen", "k", password))),
			apply.Hook(apply.PreSync, configMap("script", "k", script)), reader,
		}
	}
	o.settle(set("old", "1")...)
	o.Stop()
	o.setHandler(nil)
	o.run()
	did(t, o.apply(set("new", "1")...), "Updated Secret login", "Created Secret frozen")
	equal(t, "the values", string(get(o, secret("login")).Data["k"])+string(get(o, secret("frozen")).Data["k"]), "newnew")
	o.patch(secret("login"), `{"stringData":{"k":"filled in by the hook"}}`)
	o.rests(set("new", "1")...)
	o.settle(set("new", "2")...)
	equal(t, "runs", jobs.take(), []string{"migrate", "migrate"})
}

func TestDefinitionAndNamespaceComeBeforeTheHookThatNeedsThem(t *testing.T) {
	o := start(t)
	home := namespace(o.namespace + "-home")
	gadget := apply.Hook(apply.PreSync, in(home.Name, custom(o.group(), "Gadget", "g")))
	o.settle(gadget, configMap("c"), definition(o.group(), "Gadget"), home)
	o.survive(gadget, configMap("c"))
}

func TestHelmsHooksFollowHelmsRules(t *testing.T) {
	o := start(t)
	jobs := o.runJobs()
	set := func(version string) []client.Object {
		return append(decode(t, helmJob("kept", "pre-install,pre-upgrade", "j:"+version, "helm.sh/resource-policy: keep", "helm.sh/hook-delete-policy: before-hook-creation")+
			helmJob("migrate", "post-install", "j:1")+`
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: pending, labels: {version: "`+version+`"}, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`), deployment("waits-for-the-migration"))
	}
	o.follow(set("1")...)
	o.eventually("the install is complete", func() bool { return apply.Installed(get(o, o.owner)) })
	equal(t, "runs", jobs.take(), []string{"kept", "migrate"})
	uid := get(o, claim("pending")).UID

	o.play(reconciletest.RollOut, deployment("waits-for-the-migration"))
	o.settle(set("2")...)
	equal(t, "runs at an upgrade", jobs.take(), []string{"kept"})
	equal(t, "the claim", []string{string(get(o, claim("pending")).UID), get(o, claim("pending")).Labels["version"]}, []string{string(uid), "2"})
}

// withDeleteHooks gives the operator hooks, and returns a handler that applies them with the ConfigMap c, and d in a second set.
func withDeleteHooks(o *operator, hooks ...client.Object) handler {
	o.options.DeleteHooks = func(context.Context, client.Object) ([]client.Object, error) {
		return append(hooks, configMap("c")), nil
	}
	return func(ctx context.Context, owner *Widget) (apply.Result, error) {
		if result, err := o.applier.Set("second").Apply(ctx, owner, configMap("d")); err != nil {
			return result, err
		}
		return o.applier.Apply(ctx, owner, append(hooks, configMap("c"))...)
	}
}

func aroundTeardown() []client.Object {
	return []client.Object{
		apply.Hook(apply.PreDelete, job("before", "j:1")), apply.Hook(apply.PostDelete, job("after", "j:1")),
		apply.Hook(apply.PreSync, apply.Hook(apply.PostDelete, serviceAccount("both"))),
	}
}

func TestDeleteHooksRunOnceAroundTeardownWhereverItIsCut(t *testing.T) {
	t.Parallel()
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		o := launch(t, func(o *operator) {
			o.tuning, o.handler = append(o.tuning, fault), withDeleteHooks(o, aroundTeardown()...)
		})
		jobs := o.runJobs()
		o.awaitReady()
		o.delete(o.owner)
		o.awaitGone(append(aroundTeardown(), o.owner)...)
		equal(t, "runs", jobs.take(), []string{"before +c +d", "after"})
	})
}

func TestDeleteHooks(t *testing.T) {
	t.Parallel()
	fails := []client.Object{apply.Hook(apply.PreDelete, job("fails", "j:1"))}
	for name, test := range map[string]struct {
		hooks  []client.Object
		delete func(*operator)
		want   []string
	}{
		"outlast a foreground deletion": {aroundTeardown()[1:], func(o *operator) { o.delete(o.owner, client.PropagationPolicy("Foreground")) }, []string{"after"}},
		"are skipped by orphaning":      {aroundTeardown(), (*operator).deleteOwnerOrphaning, nil},
		"are skipped with the owner's namespace": {aroundTeardown(), func(o *operator) {
			o.Stop()
			o.delete(namespace(o.namespace))
			o.eventually("the owner is terminating", func() bool { return get(o, o.owner).DeletionTimestamp != nil })
			o.run()
		}, nil},
		"hold the owner when one fails, and say how to skip them": {fails, func(o *operator) {
			o.delete(o.owner)
			o.awaitEvent(apply.SkipDeleteHooksAnnotation)
			contains(o.t, o.events(), "Warning HookFailed Job "+o.namespace+"/fails")
			o.survive(configMap("c"), configMap("d"))
			_, err := o.applier.Teardown(o.t.Context(), get(o, o.owner))
			equal(o.t, "only a person can help, so the error is terminal", terminal(err), true)
			must(o.t, o.other.Patch(o.t.Context(), o.blank(o.owner), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"`+apply.SkipDeleteHooksAnnotation+`":"True"}}}`))))
		}, []string{"fails +c +d"}},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t, func(o *operator) { o.handler = withDeleteHooks(o, test.hooks...) })
			jobs := o.runJobs()
			o.awaitReady()
			o.Quiet(t)
			test.delete(o)
			o.awaitGone(o.owner)
			equal(t, "runs", jobs.take(), test.want)
		})
	}
}

func TestDeleteHookInANamespaceThatIsGoingIsSkippedWithAnEvent(t *testing.T) {
	var away string
	o := start(t, func(o *operator) {
		away = o.cluster.Namespace(t)
		o.handler = withDeleteHooks(o, apply.Hook(apply.PreDelete, in(away, job("before", "j:1"))))
	})
	o.awaitReady()
	create(o, edited(in(away, configMap("holds")), func(c *corev1.ConfigMap) { c.Finalizers = []string{"example.com/hold"} }))
	o.delete(namespace(away))
	o.eventually("it takes no more objects", func() bool { return o.other.Create(t.Context(), in(away, secret("probe")), client.DryRunAll) != nil })
	o.delete(o.owner)
	o.awaitGone(o.owner)
	o.awaitEvent("Warning HooksSkipped")
	o.released(configMap("c"), configMap("d"))
}

func TestOwnerThatWentBeforeItsFinalizerCouldHoldItLosesNothingWithoutItsBackup(t *testing.T) {
	o := start(t, func(o *operator) { withDeleteHooks(o, aroundTeardown()...) })
	_, err := o.unplanned(configMap("c"))
	must(t, err)
	last := get(o, o.owner)
	o.patch(o.owner, `{"metadata":{"finalizers":null}}`)
	o.delete(o.owner)
	o.awaitGone(o.owner)

	done, err := o.applier.Teardown(t.Context(), last)
	must(t, err)
	equal(t, "done", done, true)
	o.released(configMap("c"))
}
