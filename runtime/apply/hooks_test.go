package apply_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// play has the test act as the cluster's nodes, and asserts that this wakes the owner.
func (o *operator) play(act func(context.Context, client.Client, client.ObjectKey) error, obj client.Object) {
	o.t.Helper()
	o.wakes(func() { must(o.t, act(o.t.Context(), o.other, o.key(obj))) })
	o.catchUp(obj)
}

func (o *operator) complete(job client.Object) {
	o.t.Helper()
	o.play(reconciletest.CompleteJob, job)
}

func migration(image string) *batchv1.Job { return apply.Hook(apply.PreSync, job("migrate", image)) }

func TestWaveWaitsForTheOneBefore(t *testing.T) {
	o := start(t)
	set := []client.Object{apply.Wave(1, deployment("web")), deployment("db"), apply.Wave(2, configMap("last"))}
	o.apply(configMap("old"))

	result := o.apply(set...)
	did(t, result, "Created Deployment db", "Waiting Deployment web", "Waiting ConfigMap last", "Waiting ConfigMap old")
	waiting := result.Condition()
	equal(t, "condition", fmt.Sprint(waiting.Type, waiting.Status, " ", waiting.Reason, " ", waiting.ObservedGeneration, " ", waiting.Message),
		"ReadyFalse Progressing 1 waiting for Deployment "+o.namespace+"/db")
	o.rests(set...)
	o.setStatus(deployment("db"), `{"status":{"observedGeneration":1,"replicas":1}}`)
	equal(t, "the condition as replicas come up", o.apply(set...).Condition(), waiting)

	o.play(reconciletest.RollOut, deployment("db"))
	did(t, o.apply(set...), "Created Deployment web", "Waiting ConfigMap last", "Waiting ConfigMap old")
	o.play(reconciletest.RollOut, deployment("web"))
	result = o.apply(set...)
	did(t, result, "Created ConfigMap last", "Deleted ConfigMap old")
	equal(t, "condition", result.Condition().Status, "True")

	set[0], set[1] = apply.Wave(1, deployment("web", image("app:2"))), deployment("db", image("db:2"))
	did(t, o.apply(set...), "Updated Deployment db", "Waiting Deployment web", "Waiting ConfigMap last")

	o.ClearRequests()
	o.delete(o.owner)
	o.awaitGone(o.owner)
	equal(t, "deletes", o.requests("DELETE"), []string{"configmaps/last", "deployments/web", "deployments/db"})
}

func TestHealth(t *testing.T) {
	o := start(t, func(o *operator) {
		o.options.Health = map[schema.GroupKind]apply.HealthFunc{{Kind: "ConfigMap"}: func(live *unstructured.Unstructured) (apply.Health, string) {
			if _, ok := live.GetLabels()["loaded"]; ok {
				return apply.Healthy, ""
			}
			return apply.Progressing, "not loaded"
		}}
	})
	pod := &corev1.Pod{ObjectMeta: named("p"), Spec: job("", "p:1").Spec.Template.Spec}
	ready := func(status string, generation int) string {
		return fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":%q,"observedGeneration":%d}]}}`, status, generation)
	}
	for _, test := range []struct {
		obj    client.Object
		status string
		want   apply.Health
	}{
		{widget("w"), ready("False", 1), apply.Progressing},
		{widget("w"), ready("True", 1), apply.Healthy},
		{widget("w"), `{"status":{"conditions":[{"type":"Stalled","status":"True"}]}}`, apply.Failed},
		{widget("w", "k", "2"), ready("True", 1), apply.Progressing},
		{pod, `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`, apply.Progressing},
		{pod, `{"status":{"phase":"Failed"}}`, apply.Failed},
		{job("j", "j:1"), `{"status":{"active":1,"startTime":"2024-01-01T00:00:00Z"}}`, apply.Progressing},
		{deployment("d"), `{"status":{"observedGeneration":1,"conditions":[{"type":"Progressing","status":"False","reason":"ProgressDeadlineExceeded"}]}}`, apply.Failed},
	} {
		_, err := o.unplanned(test.obj)
		must(t, err)
		o.setStatus(test.obj, test.status)
		result, err := o.unplanned(test.obj)
		must(t, err)
		equal(t, "health with "+test.status, result.Objects[0].Health, test.want)
		equal(t, "degraded", result.Condition().Reason == apply.ReasonDegraded, test.want == apply.Failed)
	}

	result, err := o.unplanned(configMap("c"))
	must(t, err)
	equal(t, "an override", result.Objects[0].Message, "not loaded")
	o.wakes(func() { o.patch(configMap("c"), `{"metadata":{"labels":{"loaded":""}}}`) })
	equal(t, "its health", o.apply(configMap("c")).Objects[0].Health, apply.Healthy)
}

func TestHookRunsOncePerContent(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(*operator){"while running": func(*operator) {}, "with a restart before each pass": (*operator).restart} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			pass := func(image string, n int32, want ...string) {
				t.Helper()
				between(o)
				did(t, o.apply(migration(image), deployment("web", replicas(n))), want...)
			}
			pass("m:1", 1, "Created Job migrate", "Waiting Deployment web")
			pass("m:1", 1, "Waiting Deployment web")
			o.rests(migration("m:1"), deployment("web", replicas(1)))
			o.complete(migration(""))
			pass("m:1", 1, "Created Deployment web")
			pass("m:1", 2, "Updated Deployment web")

			pass("m:2", 3, "Created Job migrate", "Waiting Deployment web")
			o.rests(migration("m:2"), deployment("web", replicas(3)))
			o.complete(migration(""))
			pass("m:2", 3, "Updated Deployment web")

			o.delete(migration(""), client.PropagationPolicy("Background"))
			o.catchUp(migration(""))
			pass("m:2", 3)
			o.rests(migration("m:2"), deployment("web", replicas(3)))
		})
	}
}

func TestHookRunsOnceWhereverThePassIsCut(t *testing.T) {
	t.Parallel()
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		o := launch(t, func(o *operator) { o.tuning = append(o.tuning, fault) })
		hook, runs := apply.HookDelete(migration("m:1"), apply.HookSucceeded), sets.New[types.UID]()
		for range 5 {
			if _, err := o.unplanned(hook, configMap("c")); err != nil {
				o.restart()
			}
			if exists(o, hook) && !runs.Has(get(o, hook).UID) {
				runs.Insert(get(o, hook).UID)
				must(t, reconciletest.CompleteJob(t.Context(), o.other, o.key(hook)))
			}
			o.catchUp(hook)
		}
		equal(t, "runs, and whether hook and set exist", []any{runs.Len(), exists(o, hook), exists(o, configMap("c"))}, []any{1, false, true})
	})
}

func TestStaleOwnerDoesNotRunAHookAgain(t *testing.T) {
	o := start(t)
	hook := apply.HookDelete(migration("m:1"), apply.HookSucceeded)
	o.apply(configMap("c"), job("plain", "j:1"))
	stale := get(o, o.owner)
	o.apply(hook, configMap("c"))
	o.complete(hook)
	did(t, o.apply(hook, configMap("c")), "Deleted Job plain", "Deleted Job migrate")

	o.restart()
	_, err := o.applier.Apply(t.Context(), stale, hook, configMap("c"))
	mentions(t, err, "record has changed")
	result, err := o.applier.Apply(t.Context(), stale, hook, configMap("c"))
	must(t, err)
	did(t, result)
}

func TestCopyOfAnOwnerRunsItsOwnHooks(t *testing.T) {
	o := start(t)
	hook := apply.HookKey("v1", apply.Hook(apply.PreSync, configMap("hook")))
	o.apply(hook)
	record := get(o, o.owner).Annotations
	o.delete(o.owner)
	o.awaitGone(o.owner, hook)
	o.catchUp(hook)

	o.owner = create(o, edited(widget("owner"), func(w *Widget) { w.Annotations = record }))
	did(t, o.apply(hook), "Created ConfigMap hook")
}

func TestHookKey(t *testing.T) {
	o := start(t)
	o.apply(apply.HookKey("v1", migration("m:1")))
	o.complete(migration(""))
	did(t, o.apply(apply.HookKey("v1", migration("m:2"))))
	did(t, o.apply(apply.HookKey("v2", migration("m:2"))), "Created Job migrate")
}

func TestPhasesRunInOrder(t *testing.T) {
	o := start(t)
	account := apply.HookDelete(apply.Wave(-1, apply.Hook(apply.PreSync, serviceAccount("migrate"))), apply.HookSucceeded)
	during, after := apply.Hook(apply.Sync, job("during", "j:1")), apply.Wave(-9, apply.Hook(apply.PostSync, job("after", "j:1")))
	set := []client.Object{after, deployment("web"), during, migration("m:1"), account, apply.Hook(apply.SyncFail, job("alert", "j:1"))}

	did(t, o.apply(set...), "Created ServiceAccount migrate", "Created Job migrate", "Waiting Deployment web", "Waiting Job during", "Waiting Job after", "Skipped Job alert")
	o.complete(migration(""))
	did(t, o.apply(set...), "Created Deployment web", "Created Job during", "Waiting Job after", "Skipped Job alert", "Deleted ServiceAccount migrate")
	o.complete(during)
	did(t, o.apply(set...), "Waiting Job after", "Skipped Job alert")
	o.play(reconciletest.RollOut, deployment("web"))
	equal(t, "message", o.apply(set...).Condition().Message, "waiting for Job "+o.namespace+"/after")
	o.complete(after)
	equal(t, "condition", o.apply(set...).Condition().Status, "True")
	o.rests(set...)
}

func TestHookThatAssistsReturnsForEachRunOfItsPhase(t *testing.T) {
	o := start(t)
	set := func(image, password string) []client.Object {
		return []client.Object{apply.HookDelete(apply.Hook(apply.PreSync, secret("login", "k", password)), apply.HookSucceeded), migration(image)}
	}
	o.apply(set("m:1", "right")...)
	o.complete(migration(""))
	did(t, o.apply(set("m:1", "right")...), "Deleted Secret login")
	o.rests(set("m:1", "right")...)

	did(t, o.apply(set("m:2", "wrong")...), "Created Secret login", "Created Job migrate")
	o.play(reconciletest.FailJob, migration(""))
	_, err := o.try(set("m:2", "wrong")...)
	mentions(t, err, "hook failed")
	o.patch(o.owner, `{"metadata":{"annotations":{"`+apply.RetryAnnotation+`":"1"}}}`)
	did(t, o.apply(set("m:2", "right")...), "Created Secret login", "Created Job migrate")
	equal(t, "the password for the retry", string(get(o, secret("login")).Data["k"]), "right")
}

func TestFailedHookHoldsTheSetUntilItIsRetried(t *testing.T) {
	t.Parallel()
	for name, policies := range map[string][]apply.DeletePolicy{"kept": nil, "deleted": {apply.HookFailed}} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			hook, alert := apply.HookDelete(migration("m:1"), policies...), apply.Hook(apply.SyncFail, job("alert", "j:1"))
			set := []client.Object{hook, configMap("c"), alert}
			fails := func() apply.Result {
				t.Helper()
				result, err := o.try(set...)
				mentions(t, err, "Job "+o.namespace+"/migrate", "BackoffLimitExceeded", apply.RetryAnnotation)
				equal(t, "the error", []any{errors.Is(err, apply.ErrHookFailed), terminal(err), result.Condition().Reason}, []any{true, true, apply.ReasonHookFailed})
				return result
			}
			retry := func(token string) {
				t.Helper()
				o.patch(o.owner, `{"metadata":{"annotations":{"`+apply.RetryAnnotation+`":"`+token+`"}}}`)
				equal(t, "the retry", o.apply(set...).Objects[0].Action, apply.Created)
			}
			o.apply(set...)
			o.play(reconciletest.FailJob, hook)
			equal(t, "the SyncFail hook", fails().Objects[2].Action, apply.Created)
			equal(t, "the failed hook exists", exists(o, hook), policies == nil)
			o.complete(alert)
			o.restart()
			did(t, fails(), "Waiting ConfigMap c")
			o.follow(set...)
			o.Quiet(t)
			o.setHandler(nil)

			retry("1")
			o.play(reconciletest.FailJob, hook)
			equal(t, "the SyncFail hook for a second failure", fails().Objects[2].Action, apply.Created)
			retry("2")
			o.complete(hook)
			equal(t, "condition", o.apply(set...).Condition().Status, "True")
			o.patch(o.owner, `{"metadata":{"annotations":null}}`) // The record too.
			did(t, o.apply(set...))
		})
	}
}

func TestEarlierRunStaysWithoutBeforeHookCreation(t *testing.T) {
	o := start(t)
	o.apply(apply.HookDelete(migration("m:1"), apply.HookSucceeded))
	o.refuses(apply.HookDelete(migration("m:2"), apply.HookSucceeded), "earlier run", "BeforeHookCreation")
}

func TestHooksTTLStartsOnceItsResultIsRecorded(t *testing.T) {
	needsControllers(t)
	o := start(t)
	hook := edited(migration("m:1"), func(j *batchv1.Job) { j.Spec.TTLSecondsAfterFinished = new(int32(0)) })
	o.apply(hook, configMap("c"))
	o.Stop()
	must(t, reconciletest.CompleteJob(t.Context(), o.other, o.key(hook)))
	// A Job that finishes later shows that the TTL controller has had its chance.
	later := create(o, edited(job("later", "j:1"), func(j *batchv1.Job) { j.Spec.TTLSecondsAfterFinished = new(int32(0)) }))
	must(t, reconciletest.CompleteJob(t.Context(), o.other, o.key(later)))
	o.awaitGone(later)

	o.run()
	did(t, o.apply(hook, configMap("c")), "Created ConfigMap c")
	o.awaitGone(hook)
	o.rests(hook, configMap("c"))
}

func TestHookThatVanishes(t *testing.T) {
	t.Parallel()
	vanish := func(o *operator) {
		must(o.t, reconciletest.CompleteJob(o.t.Context(), o.other, o.key(migration(""))))
		o.delete(migration(""), client.PropagationPolicy("Background"))
	}
	t.Run("while watched, it has succeeded", func(t *testing.T) {
		o := start(t)
		o.apply(migration("m:1"), configMap("c"))
		o.rests(migration("m:1"), configMap("c"))
		vanish(o)
		o.catchUp(migration(""))
		did(t, o.apply(migration("m:1"), configMap("c")), "Created ConfigMap c")
	})
	t.Run("unseen, it has failed and is not run again", func(t *testing.T) {
		o := start(t)
		o.apply(migration("m:1"), configMap("c"))
		o.Stop()
		vanish(o)
		o.run()
		result, err := o.try(migration("m:1"), configMap("c"))
		mentions(t, err, "deleted before its result was seen", apply.RetryAnnotation)
		did(t, result, "Waiting ConfigMap c")
	})
	t.Run("only from the watch, it is found again", func(t *testing.T) {
		o := start(t)
		o.apply(migration("m:1"))
		o.patch(migration(""), `{"metadata":{"labels":{"reconciler-gen.dev/manager":null}}}`)
		did(t, o.apply(migration("m:1")), "Updated Job migrate")
		o.complete(migration(""))
	})
}

func TestChartHooksRun(t *testing.T) {
	o := start(t)
	chart := func(image string) []client.Object {
		return decode(t, strings.ReplaceAll(`
apiVersion: batch/v1
kind: Job
metadata:
  generateName: migrate-
  annotations: {helm.sh/hook: "pre-install, pre-upgrade", helm.sh/hook-delete-policy: "before-hook-creation,hook-failed"}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: IMAGE}]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: smoke, annotations: {helm.sh/hook: test}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c, annotations: {helm.sh/resource-policy: keep}}
`, "IMAGE", image))
	}
	result := o.apply(chart("m:1")...)
	hook := job(result.Objects[0].ID.Name, "")
	contains(t, hook.Name, "migrate-")
	contains(t, apply.Plan(result).String(), "skip Pod smoke (Test hooks are never applied)")
	o.restart()
	o.rests(chart("m:1")...)
	o.complete(hook)
	did(t, o.apply(chart("m:1")...), "Created ConfigMap c", "Skipped Pod smoke")
	did(t, o.apply(chart("m:2")...), "Created Job "+hook.Name, "Waiting ConfigMap c", "Skipped Pod smoke")
}

func TestHookRunsAgainAfterDelete(t *testing.T) {
	t.Parallel()
	for name, finalizers := range map[string]string{"its object is gone": `null`, "its object has yet to go": `["example.com/hold"]`} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			o.apply(migration("m:1"), configMap("c"))
			o.complete(migration(""))
			o.apply(migration("m:1"), configMap("c"))
			o.patch(migration(""), `{"metadata":{"finalizers":`+finalizers+`}}`)
			_, err := o.applier.Delete(t.Context(), o.owner)
			must(t, err)

			if exists(o, migration("")) {
				did(t, o.apply(migration("m:1"), configMap("c")), "Waiting Job migrate", "Waiting ConfigMap c")
				o.patch(migration(""), `{"metadata":{"finalizers":null}}`)
			}
			did(t, o.apply(migration("m:1"), configMap("c")), "Created Job migrate", "Waiting ConfigMap c")
		})
	}
}
