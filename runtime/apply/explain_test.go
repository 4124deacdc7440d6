package apply_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

// events returns those on the owner, a line each.
func (o *operator) events() string {
	o.t.Helper()
	var events eventsv1.EventList
	must(o.t, o.other.List(o.t.Context(), &events, client.InNamespace(o.namespace)))
	var text strings.Builder
	for _, event := range events.Items {
		if event.Regarding.UID == o.owner.UID {
			fmt.Fprintln(&text, event.Type, event.Reason, event.Note)
		}
	}
	return text.String()
}

func (o *operator) awaitEvent(text string) {
	o.t.Helper()
	o.eventually("there is the Event "+text, func() bool { return strings.Contains(o.events(), text) })
}

// counters returns the operator's, each as "name label,label value".
func (o *operator) counters() string {
	o.t.Helper()
	families, err := metrics.Registry.Gather()
	must(o.t, err)
	var text strings.Builder
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			if all := strings.Join(labels, ","); strings.HasSuffix(all, o.namespace) {
				fmt.Fprintln(&text, family.GetName(), strings.TrimSuffix(all, o.namespace), metric.GetCounter().GetValue())
			}
		}
	}
	return text.String()
}

func TestRepairIsExplained(t *testing.T) {
	o := start(t)
	o.follow(deployment("web"))
	o.Quiet(t)
	update(o, deployment("web"), image("app:theirs"))

	const path = "spec.template.spec.containers[name=app].image"
	web := "Deployment " + o.namespace + "/web"
	o.awaitEvent("Normal Updated " + web + ": " + path + " (changed by other)")
	o.Quiet(t)
	contains(t, o.events(), "Normal Created "+web)
	equal(t, "Events", strings.Count(o.events(), "\n"), 2)
	contains(t, o.Log(),
		`"dependent"="`+web+`" "cause"="drifted" "paths"=["`+path+`"] "changedBy"=["other"]`,
		`"msg"="Updated a dependent"`, `"dependent"="`+web+`" "paths"=["`+path+`"] "changedBy"=["other"]`)
	contains(t, o.counters(),
		"reconciler_gen_apply_writes_total Created,Deployment.apps, 1", "reconciler_gen_apply_writes_total Updated,Deployment.apps, 1",
		"reconciler_gen_apply_wakeups_total drifted,Deployment.apps, 1", "reconciler_gen_apply_pass_seconds")
}

func TestFailureIsOneEvent(t *testing.T) {
	o := start(t)
	create(o, configMap("taken"))
	for range 3 {
		o.follow(configMap("taken"))
	}
	o.awaitEvent("Warning NameTaken ConfigMap " + o.namespace + "/taken")
	o.follow(configMap("free"))
	o.Quiet(t)
	equal(t, "warnings", strings.Count(o.events(), "Warning"), 1)
	contains(t, o.counters(), "reconciler_gen_apply_errors_total ConfigMap,")
}

func TestFightIsNamedAndBackedOffFrom(t *testing.T) {
	o := start(t)
	c := configMap("c", "k", "ours")
	o.follow(c)
	contested := func() bool { return o.latest().Condition().Reason == apply.ReasonContested }
	repaired := func() bool { return get(o, c).Data["k"] == "ours" }
	rounds := 0
	for ; !contested(); rounds++ {
		o.patch(c, `{"data":{"k":"theirs"}}`)
		o.eventually("we repair or back off", func() bool { return repaired() || contested() })
	}
	if rounds <= 5 {
		t.Errorf("backed off after %d rounds, want the first 5 repaired at once", rounds)
	}
	o.awaitEvent("Warning Contested ConfigMap " + o.namespace + "/c: other keeps changing data.k")
	contains(t, o.counters(), "reconciler_gen_apply_deferred_repairs_total ConfigMap,")
	o.eventually("the repair is made after the pause", repaired)

	o.patch(c, `{"data":{"k":"theirs"}}`)
	did(t, o.follow(configMap("c", "k", "new")), "Updated ConfigMap c")
	o.Quiet(t)
}

func TestPlanPrints(t *testing.T) {
	o := start(t)
	o.apply(deployment("web", replicas(2)), secret("s", "k", "1", "goes", "x"), frozen(configMap("c", "k", "1")), service("old"), claim("data"))
	set := []client.Object{
		deployment("web", image("app:2"), func(d *appsv1.Deployment) { app(d).Env = app(d).Env[:1] }),
		secret("s", "k", "2"), frozen(configMap("c", "k", "<2>")), apply.Hook(apply.Sync, job("migrate", "m:1")),
	}
	plan, err := o.applier.Plan(t.Context(), o.owner, set...)
	must(t, err)
	equal(t, "the plan", strings.ReplaceAll(plan.String(), o.namespace, "ns"), `~ update Secret ns/s
    data.goes: (hidden) -> (removed)
    data.k: (hidden) -> (hidden)
! recreate ConfigMap ns/c
    data.k: "1" -> "<2>"
~ update Deployment ns/web
    spec.template.spec.containers[name=app].env[name=B]: {"name":"B","value":"2"} -> (removed)
    spec.template.spec.containers[name=app].image: "app:1" -> "app:2"
* run Sync hook Job ns/migrate
> release PersistentVolumeClaim ns/data (it holds data and is not marked Disposable)
- delete Service ns/old
then Progressing: waiting for Deployment ns/web (and 1 more)
`)
	o.apply(set...)
	plan, err = o.applier.Plan(t.Context(), o.owner, set...)
	must(t, err)
	equal(t, "the next plan", []any{plan.Writes(), strings.HasPrefix(plan.String(), "no changes\n")}, []any{false, true})
}

func TestSecretValuesAppearNowhere(t *testing.T) {
	const value = "hunter2-hunter2"
	encoded := base64.StdEncoding.EncodeToString([]byte(value))
	o := start(t)
	o.webhook("secrets", secret("probe"), func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		return admissionv1.AdmissionResponse{Allowed: r.Name != "denied", Result: &metav1.Status{Message: string(r.Object.Raw)}}
	})
	raw := func(field string, content any) client.Object {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "s"}, "data": map[string]any{"k": encoded}, field: content,
		}}
	}
	var said strings.Builder
	for _, test := range []struct {
		obj   client.Object
		fails bool
	}{
		{secret("s", "k", value), false},
		{secret("s", "k", value+"2", "l", value), false},
		{frozen(secret("s", "k", value)), false},
		{edited(secret("s", "k", value+"3"), func(s *corev1.Secret) {
			s.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: value}
		}), false},
		{raw("data", map[string]any{"k": value}), true},
		{raw("data", value), true},
		{raw("stringData", map[string]any{"k": []any{value}}), true},
		{raw("immutable", value), true},
		{raw("type", map[string]any{"k": value}), true},
		{edited(secret("docker", corev1.DockerConfigJsonKey, value), func(s *corev1.Secret) { s.Type = corev1.SecretTypeDockerConfigJson }), true},
		{secret("denied", "k", value), true},
	} {
		result := o.handle(func(ctx context.Context, owner *Widget) (apply.Result, error) {
			plan, _ := o.applier.Plan(ctx, owner, test.obj)
			fmt.Fprintf(&said, "%s %+v\n", plan, apply.Result(plan))
			return o.applier.Apply(ctx, owner, test.obj)
		})
		equal(t, fmt.Sprint("failure: ", result.Err), result.Err != nil, test.fails)
		o.mu.Lock()
		fmt.Fprintf(&said, "%+v %#v %v\n", result, result.Err, result.Condition())
		o.mu.Unlock()
	}
	o.follow(secret("s", "k", value))
	o.patch(secret("s"), `{"stringData":{"k":"`+value+`4"}}`)
	o.awaitEvent("data.k (changed by other)")
	o.Quiet(t)

	fmt.Fprintln(&said, o.Log(), o.events(), get(o, o.owner), get(o, secret("s")).ObjectMeta)
	for line := range strings.Lines(said.String()) {
		if strings.Contains(line, value) || strings.Contains(line, encoded) {
			t.Errorf("a value is in: %s", line)
		}
	}
}

func TestSecretsDigestDoesNotDependOnItsValues(t *testing.T) {
	o := start(t)
	o.apply(secret("s", "k", "1"))
	before := get(o, secret("s")).Annotations
	o.apply(secret("s", "k", "2"))
	equal(t, "annotations", get(o, secret("s")).Annotations, before)
}
