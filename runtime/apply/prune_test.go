package apply_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func terminal(err error) bool { return errors.Is(err, reconcile.TerminalError(nil)) }

func TestCopiesOfOurMarksSurvive(t *testing.T) {
	needsControllers(t)
	o := start(t)
	endpoints := decode(t, "{apiVersion: v1, kind: Endpoints, metadata: {name: ours}}")[0]
	o.apply(configMap("ours"), service("web"), endpoints, secret("stays"))

	ours, elsewhere := get(o, configMap("ours")), o.cluster.Namespace(t)
	copies := []client.Object{configMap("copy"), in(elsewhere, configMap("ours")), secret("ours")}
	for _, obj := range copies {
		obj.SetLabels(ours.Labels)
		obj.SetAnnotations(ours.Annotations)
		obj.SetManagedFields(ours.ManagedFields)
		o.catchUp(create(o, obj))
	}
	mirrored := edited(endpoints.DeepCopyObject().(client.Object), func(e client.Object) { e.SetName("web") })
	o.eventually("the endpoints controller copies our labels", func() bool {
		return exists(o, mirrored) && get(o, mirrored).GetLabels()["reconciler-gen.dev/set"] != ""
	})

	o.restart()
	did(t, o.apply(service("web"), secret("stays")), "Deleted Endpoints ours", "Deleted ConfigMap ours")
	o.rests(service("web"), secret("stays"))
	o.survive(append(copies, mirrored)...)
	_, err := o.try(service("web"), secret("stays"), configMap("copy"))
	mentions(t, err, "ConfigMap "+o.namespace+"/copy", "not ours")
}

func TestOneObjectUnderAnotherGroupVersionOrNamespace(t *testing.T) {
	t.Parallel()
	const event = `
metadata: {name: e}
eventTime: "2024-01-01T00:00:00.000000Z"
action: Test
reason: Test
type: Normal
reportingInstance: test
`
	const scaler = "kind: HorizontalPodAutoscaler\nmetadata: {name: s}\nspec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}}\n"
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS"
	for name, forms := range map[string][2]string{
		"group": {
			"apiVersion: v1\nkind: Event\nreportingComponent: example.com/test\ninvolvedObject: {kind: Pod, name: p, namespace: NS}" + event,
			"apiVersion: events.k8s.io/v1\nkind: Event\nreportingController: example.com/test\nregarding: {kind: Pod, name: p, namespace: NS}" + event,
		},
		"version":   {"apiVersion: autoscaling/v1\n" + scaler, "apiVersion: autoscaling/v2\n" + scaler},
		"namespace": {role + "}}", role + ", namespace: NS}}"},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			before := decode(t, strings.ReplaceAll(forms[0], "NS", o.namespace))[0]
			after := decode(t, strings.ReplaceAll(forms[1], "NS", o.namespace))[0]
			o.apply(before)
			uid := get(o, before).GetUID()

			for _, form := range []client.Object{after, before, after} {
				o.apply(form)
				equal(t, "deletes", o.requests(http.MethodDelete), nil)
				equal(t, "UID", get(o, form).GetUID(), uid)
				o.rests(form)
				o.restart()
			}
			_, err := o.try(before, after)
			mentions(t, err, "in the set twice")
		})
	}
}

func dataHolders(o *operator) []client.Object {
	database := statefulSet("db")
	database.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Delete", WhenScaled: "Retain"}
	return []client.Object{
		namespace(o.namespace + "-child"), definition(o.namespace+".example.com", "Gadget"), claim("data"), database,
	}
}

func TestKeptObjectsAreReleasedWhenTheyLeave(t *testing.T) {
	o := start(t)
	kept := append(dataHolders(o), apply.Keep(configMap("kept")))
	o.apply(append(kept, configMap("stays"))...)

	o.follow(configMap("stays"))
	o.Quiet(t)
	o.released(kept...)
	o.awaitEvent("Released")
	contains(t, o.events(), "Released", "PersistentVolumeClaim "+o.namespace+"/data: it holds data", "ConfigMap "+o.namespace+"/kept: it is marked Keep")
	o.delete(o.owner)
	o.awaitGone(o.owner, configMap("stays"))
	o.survive(kept...)
}

func TestKeptObjectsAreReleasedWhenTheOwnerGoes(t *testing.T) {
	t.Parallel()
	for _, cascade := range []client.PropagationPolicy{"Background", "Foreground"} {
		t.Run(string(cascade), func(t *testing.T) {
			o := start(t)
			o.apply(configMap("kept"))
			kept := append(dataHolders(o), apply.Keep(configMap("kept")))
			o.apply(append(kept, configMap("plain"))...)

			o.delete(o.owner, cascade)
			o.awaitGone(o.owner, configMap("plain"))
			o.released(kept...)
		})
	}
}

func TestDisposableObjectsAreDeleted(t *testing.T) {
	needsControllers(t)
	o := start(t)
	holders := dataHolders(o)
	for _, obj := range holders {
		apply.Disposable(obj)
	}
	o.apply(append(holders, configMap("stays"))...)
	o.follow(configMap("stays"))
	o.awaitGone(holders...)
	o.awaitReady()
	o.Quiet(t)
}

func TestPolicyOnTheLiveObjectErrsTowardsKeeping(t *testing.T) {
	o := start(t)
	o.apply(configMap("stays"), configMap("protected"), configMap("garbled"), configMap("disowned"), apply.Disposable(apply.CreateOnly(claim("data"))))
	o.apply(configMap("stays"), configMap("protected"), configMap("garbled"), configMap("disowned"), apply.CreateOnly(claim("data")))
	o.patch(configMap("protected"), `{"metadata":{"annotations":{"reconciler-gen.dev/keep":"True"}}}`)
	o.patch(configMap("garbled"), `{"metadata":{"annotations":{"reconciler-gen.dev/keep":"yes please"}}}`)
	o.patch(configMap("disowned"), `{"metadata":{"ownerReferences":null}}`)

	o.apply(configMap("stays"))
	o.released(configMap("protected"), configMap("garbled"), configMap("disowned"), claim("data"))
}

func TestKeepThatIsSetByHandOutlivesTheOwner(t *testing.T) {
	o := start(t)
	o.apply(apply.Keep(configMap("no-longer")))
	kept := []client.Object{configMap("plain"), apply.CreateOnly(secret("once"))}
	o.follow(append(kept, configMap("no-longer"))...)
	for _, obj := range kept {
		o.patch(obj, `{"metadata":{"annotations":{"reconciler-gen.dev/keep":"true"}}}`)
		o.eventually("it loses its owner reference", func() bool { return len(get(o, obj).GetOwnerReferences()) == 0 })
	}
	o.Quiet(t)

	o.delete(o.owner, client.PropagationPolicy("Foreground"))
	o.awaitGone(o.owner, configMap("no-longer"))
	o.released(kept...)
}

func TestEmptySetIsRefused(t *testing.T) {
	o := start(t)
	did(t, o.apply())
	o.apply(configMap("a"))

	_, err := o.try(nil, (*corev1.Secret)(nil), apply.Keep[*corev1.Service](nil))
	mentions(t, err, "Delete")
	equal(t, "the error", []bool{errors.Is(err, apply.ErrEmptySet), terminal(err)}, []bool{true, true})
	o.survive(configMap("a"))
}

func TestDeleteEmptiesTheSetAndLeavesNoTrace(t *testing.T) {
	o := start(t)
	o.apply(configMap("a"), clusterRole(o.namespace), claim("data"))
	equal(t, "finalizers", get(o, o.owner).Finalizers, []string{o.applier.FinalizerName()})

	result, err := o.applier.Delete(t.Context(), o.owner)
	must(t, err)
	did(t, result, "Deleted ClusterRole "+o.namespace, "Deleted ConfigMap a", "Released PersistentVolumeClaim data")
	equal(t, "condition", result.Condition().Status, "True")
	owner := get(o, o.owner)
	equal(t, "annotations and finalizers", len(owner.Annotations)+len(owner.Finalizers), 0)
	equal(t, "field managers", len(owner.ManagedFields), 1)

	o.ClearRequests()
	_, err = o.applier.Delete(t.Context(), o.owner)
	must(t, err)
	equal(t, "requests to delete nothing", o.Requests(reconciletest.Read, reconciletest.Write), nil)
}

func TestFailedPassPrunesNothing(t *testing.T) {
	o := start(t)
	o.apply(configMap("old"))

	result, err := o.try(secret("new"), deployment("web", image("")))
	mentions(t, err, "Deployment "+o.namespace+"/web", "containers[0].image")
	did(t, result, "Created Secret new", "Refused Deployment web", "Waiting ConfigMap old")
	equal(t, "reason", result.Condition().Reason, apply.ReasonApplyFailed)

	o.restart()
	did(t, o.apply(service("web")), "Created Service web", "Deleted ConfigMap old", "Deleted Secret new")
}

func TestObjectThatChangesHandsBeforeOurDeleteSurvives(t *testing.T) {
	t.Parallel()
	for name, meddle := range map[string]func(o *operator){
		"recreated": func(o *operator) {
			o.delete(configMap("b"))
			create(o, configMap("b"))
		},
		"recreated with our marks": func(o *operator) {
			b := get(o, configMap("b"))
			o.delete(b)
			b.ResourceVersion, b.UID = "", ""
			create(o, b)
		},
		"handed to another set": func(o *operator) {
			_, err := o.applier.Set("second").Apply(o.t.Context(), get(o, o.owner), apply.Adopt(configMap("b")))
			must(o.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var o *operator
			var once sync.Once
			o = start(t, intercepted(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
				if r.Method == http.MethodDelete {
					once.Do(func() { meddle(o) })
				}
				return send()
			}))
			o.apply(configMap("a"), configMap("b"))

			result, err := o.unplanned(configMap("a"))
			must(t, err)
			did(t, result, "Skipped ConfigMap b")
			o.survive(configMap("b"))
		})
	}
}

func TestRestartPrunesTheLastOfAKindAndOfANamespace(t *testing.T) {
	var broken atomic.Value
	broken.Store("nothing")
	o := start(t, intercepted(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasSuffix(r.Path, broken.Load().(string)) {
			return reconciletest.ServerError(), nil
		}
		return send()
	}))
	far := in(o.cluster.Namespace(t), configMap("far"))
	o.apply(configMap("stays"), far, deployment("web"))
	record := get(o, o.owner).Annotations

	for path, verb := range map[string]string{"/apis/apps": "discover", "/apis/apps/v1": "discover", "/deployments": "list"} {
		broken.Store(path)
		o.restart()
		_, err := o.try(configMap("stays"))
		mentions(t, err, verb, "apps")
		equal(t, "record", get(o, o.owner).Annotations, record)
	}

	broken.Store("nothing")
	did(t, o.apply(configMap("stays")), "Deleted Deployment web", "Deleted ConfigMap far")
	equal(t, "record", get(o, o.owner).Annotations, map[string]string{o.namespace + ".reconciler-gen.dev/set": `{"format":1,"kinds":["ConfigMap"]}`})
}

func TestOwnersAnnotationsCopiedOntoChildrenHaveNoEffect(t *testing.T) {
	o := start(t)
	o.patch(o.owner, `{"metadata":{
		"labels":{"reconciler-gen.dev/manager":"parent","reconciler-gen.dev/set":"0","team":"a"},
		"annotations":{"helm.sh/hook":"test","argocd.argoproj.io/hook":"Skip","kubectl.kubernetes.io/last-applied-configuration":"{}",
			"reconciler-gen.dev/hook":"Skip","reconciler-gen.dev/wave":"7","reconciler-gen.dev/disposable":"true","reconciler-gen.dev/adopt":"true",
			"reconciler-gen.dev/member":"{}","reconciler-gen.dev/digest":"0","reconciler-gen.dev/retry":"1"}}}`)
	inheriting := func(objects ...client.Object) []client.Object {
		owner := get(o, o.owner)
		for _, obj := range objects {
			obj.SetLabels(owner.Labels)
			obj.SetAnnotations(owner.Annotations)
		}
		return objects
	}
	did(t, o.apply(inheriting(configMap("a"), claim("data"))...), "Created ConfigMap a", "Created PersistentVolumeClaim data")
	o.rests(inheriting(configMap("a"), claim("data"))...) // Now with the record too.
	did(t, o.apply(inheriting(configMap("a"))...), "Released PersistentVolumeClaim data")

	create(o, configMap("theirs"))
	_, err := o.try(inheriting(configMap("a"), configMap("theirs"))...)
	mentions(t, err, "not ours")

	set := inheriting(configMap("a"), configMap("meant"))
	shared := maps.Clone(set[0].GetAnnotations())
	apply.Wave(7, set[1])
	equal(t, "the owner's annotations after a helper", set[0].GetAnnotations(), shared)
	o.apply(set...)
	equal(t, "a wave that was meant", get(o, set[1]).GetAnnotations()["reconciler-gen.dev/wave"], "7")

	o.patch(o.owner, `{"metadata":{"annotations":{"reconciler-gen.dev/keep":"true"}}}`)
	o.apply(inheriting(configMap("a"), configMap("meant"))...)
	did(t, o.apply(inheriting(configMap("a"))...), "Released ConfigMap meant")
}

func TestSetsOfOneOwnerAreSeparate(t *testing.T) {
	o := start(t)
	second := o.applier.Set("Second Set")
	far := in(o.cluster.Namespace(t), configMap("far"))
	o.handle(func(ctx context.Context, owner *Widget) (apply.Result, error) {
		if result, err := second.Apply(ctx, owner, configMap("b"), far); err != nil {
			return result, err
		}
		return o.applier.Apply(ctx, owner, configMap("a"))
	})
	o.Quiet(t)
	o.survive(configMap("a"), configMap("b"), far)

	mentions(t, o.follow(configMap("a"), configMap("b")).Err, "belongs to Widget "+o.namespace+`/owner (set "second-set-`)
	o.handle(func(ctx context.Context, owner *Widget) (apply.Result, error) { return o.applier.Delete(ctx, owner) })
	o.survive(configMap("b"), far)

	o.delete(o.owner)
	o.awaitGone(o.owner, configMap("b"), far)
}

func TestSecondApplyInOneReconcileIsAnError(t *testing.T) {
	o := start(t)
	result := o.handle(func(ctx context.Context, owner *Widget) (apply.Result, error) {
		if result, err := o.applier.Apply(ctx, owner, configMap("a")); err != nil {
			return result, err
		}
		return o.applier.Apply(ctx, owner, configMap("b"))
	})
	mentions(t, result.Err, "twice", "Set")
	o.survive(configMap("a"))
}

func TestErasedRecordIsRestored(t *testing.T) {
	o := start(t)
	o.apply(configMap("a"), clusterRole(o.namespace))
	update(o, o.owner, func(owner *Widget) { owner.Annotations, owner.Finalizers = nil, nil })

	did(t, o.apply(configMap("a"), secret("b")), "Created Secret b", "Deleted ClusterRole "+o.namespace)
	contains(t, get(o, o.owner).Annotations[o.namespace+".reconciler-gen.dev/set"], `["ConfigMap","Secret"]`)
}

func TestUnreadableRecordStopsThePass(t *testing.T) {
	o := start(t)
	o.apply(configMap("a"))
	key := o.namespace + ".reconciler-gen.dev/set"
	for value, cause := range map[string]string{`{`: "cannot be read", `{\"format\":2}`: "format 2"} {
		o.patch(o.owner, `{"metadata":{"annotations":{"`+key+`":"`+value+`"}}}`)
		_, err := o.try(configMap("b"))
		mentions(t, err, key, cause)
		equal(t, "writes", o.Requests(reconciletest.Write), nil)
	}
}

func TestSetThatAppliesNothingIsRefusedAsEmpty(t *testing.T) {
	o := start(t)
	o.apply(configMap("a"))
	for _, obj := range []client.Object{
		decode(t, `{apiVersion: v1, kind: Pod, metadata: {name: p, annotations: {helm.sh/hook: test}}}`)[0],
		apply.Hook(apply.Skip, secret("s")), apply.Hook(apply.SyncFail, job("alert", "j:1")), apply.Optional(custom(o.group(), "Gadget", "g")),
	} {
		_, err := o.try(obj)
		equal(t, obj.GetName()+" is an empty set", errors.Is(err, apply.ErrEmptySet), true)
	}
	o.survive(configMap("a"))
}

func TestOptionalObjectInAVersionThatIsNotServedStays(t *testing.T) {
	o := start(t)
	part := custom("example.com", "Widget", "part")
	o.apply(configMap("a"), part)
	unserved := apply.Optional(part.DeepCopy())
	unserved.SetAPIVersion("example.com/v2")
	did(t, o.apply(configMap("a"), unserved), "Skipped Widget part")
	o.rests(configMap("a"), unserved)
	o.survive(part)
}

func TestObjectThatArgoCDDeletesOnlyOnConfirmationIsKept(t *testing.T) {
	o := start(t)
	set := decode(t, `
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {argocd.argoproj.io/sync-options: Prune=confirm}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: b, annotations: {argocd.argoproj.io/sync-options: "Validate=false, Delete=confirm"}}}`)
	o.apply(set...)
	did(t, o.apply(secret("s")), "Created Secret s", "Released ConfigMap a", "Released ConfigMap b")
}
