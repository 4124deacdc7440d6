package apply_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func reading(kind, name string) func(*appsv1.Deployment) {
	ref := corev1.LocalObjectReference{Name: name}
	return func(d *appsv1.Deployment) {
		source := corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: ref}}
		if kind == "Secret" {
			source = corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: ref}}
		}
		app(d).EnvFrom = append(app(d).EnvFrom, source)
	}
}

// templates counts the different pod templates that a Deployment has had, each of which restarts its pods.
type templates struct {
	mu   sync.Mutex
	seen []corev1.PodTemplateSpec
}

func (o *operator) watchTemplates(name string) *templates {
	watcher, err := client.NewWithWatch(o.cluster.Config, client.Options{})
	must(o.t, err)
	stream, err := watcher.Watch(o.t.Context(), &appsv1.DeploymentList{}, client.InNamespace(o.namespace), client.MatchingFields{"metadata.name": name})
	must(o.t, err)
	w := &templates{}
	go func() {
		for event := range stream.ResultChan() {
			w.mu.Lock()
			if d, ok := event.Object.(*appsv1.Deployment); ok && (w.seen == nil || !reflect.DeepEqual(w.seen[len(w.seen)-1], d.Spec.Template)) {
				w.seen = append(w.seen, d.Spec.Template)
			}
			w.mu.Unlock()
		}
	}()
	return w
}

func (w *templates) restarts() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.seen) - 1
}

func (o *operator) awaitRestarts(w *templates, n int) {
	o.t.Helper()
	o.eventually(fmt.Sprint("there have been ", n, " restarts"), func() bool { return w.restarts() >= n })
	equal(o.t, "restarts", w.restarts(), n)
}

func TestEveryInputOfAPodReloadsIt(t *testing.T) {
	o := start(t)
	web := apply.Reload(decode(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      initContainers:
      - {name: init, image: i, envFrom: [{configMapRef: {name: c1}}], env: [{name: A, valueFrom: {secretKeyRef: {name: s1, key: k}}}]}
      containers:
      - {name: app, image: a, envFrom: [{secretRef: {name: s2}}], env: [{name: A, valueFrom: {configMapKeyRef: {name: c2, key: k}}}]}
      volumes:
      - {name: c, configMap: {name: c3}}
      - {name: s, secret: {secretName: s3}}
      - {name: p, projected: {sources: [{configMap: {name: c4}}, {secret: {name: s4, optional: true}}]}}`)[0])
	inputs := []client.Object{secret("s1"), secret("s2"), secret("s3"), configMap("c1"), configMap("c2"), configMap("c3"), configMap("c4")}
	for _, input := range inputs {
		create(o, input)
	}
	pods := o.watchTemplates("web")
	must(t, o.follow(web).Err)
	for i, input := range inputs {
		o.patch(input, `{"data":{"k":"bmV3"}}`)
		o.awaitRestarts(pods, i+1)
	}
	create(o, secret("s4", "k", "v"))
	o.awaitRestarts(pods, len(inputs)+1)

	o.patch(secret("s1"), `{"metadata":{"labels":{"only":"a-label"}}}`)
	o.delete(configMap("c1"))
	o.Quiet(t)
	o.restart()
	o.Quiet(t)
	equal(t, "writes at a restart", o.Requests(reconciletest.Write, reconciletest.DryRun), nil)
	equal(t, "restarts", pods.restarts(), len(inputs)+1)
}

func TestInputsAreStillFollowedAfterIdlePasses(t *testing.T) {
	o := start(t)
	create(o, configMap("there", "k", "old"))
	pods := o.watchTemplates("app")
	must(t, o.follow(apply.Reload(deployment("app", reading("ConfigMap", "there"), reading("ConfigMap", "late")))).Err)
	for i, change := range []func(){
		func() { o.patch(configMap("there"), `{"data":{"k":"new"}}`) },
		func() { create(o, configMap("late", "k", "v")) },
	} {
		o.Quiet(t)
		o.Resync(t)
		o.Resync(t)
		change()
		o.awaitRestarts(pods, i+1)
	}
}

func TestInputsInTheSetReloadOnceAfterTheyAreWritten(t *testing.T) {
	o := start(t)
	set := func(value string) []client.Object {
		return []client.Object{
			apply.Reload(deployment("web", reading("ConfigMap", "c"), reading("Secret", "s"), reading("Secret", "once"))),
			configMap("c", "k", value), secret("s", "k", value), apply.CreateOnly(secret("once", "k", value)),
		}
	}
	pods := o.watchTemplates("web")
	_, err := o.unplanned(set("1")...)
	must(t, err)
	o.rests(set("1")...)
	o.apply(set("2")...)
	equal(t, "the last write", o.requests(http.MethodPatch)[2:], []string{"deployments/web"})
	o.awaitRestarts(pods, 1)

	o.follow(set("2")...)
	o.patch(configMap("c"), `{"data":{"k":"drift"}}`)
	o.Converges(t, func() error { return wantEqual(get(o, configMap("c")).Data["k"], "2") })
	equal(t, "restarts after drift that was repaired", pods.restarts(), 1)
	o.patch(secret("once"), `{"stringData":{"k":"rotated"}}`)
	o.awaitRestarts(pods, 2)
	o.Quiet(t)
}

func wantEqual[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func TestReloadThatIsTurnedOnRestartsNothingUntilTheDataChanges(t *testing.T) {
	t.Parallel()
	for name, existing := range map[string]func(*operator){
		"for our own workload":  func(o *operator) { o.apply(deployment("web", reading("Secret", "s"))) },
		"for one that we adopt": func(o *operator) { create(o, controlledBy(o.owner, deployment("web", reading("Secret", "s")))) },
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			create(o, secret("s", "k", "1"))
			pods := o.watchTemplates("web")
			existing(o)
			must(t, o.follow(apply.Reload(deployment("web", reading("Secret", "s")))).Err)
			o.Quiet(t)
			equal(t, "restarts", pods.restarts(), 0)
			o.Stop()
			must(t, o.other.Update(t.Context(), in(o.namespace, secret("s", "k", "2"))))
			o.run()
			o.awaitRestarts(pods, 1)
		})
	}
}

func TestWhatReloadStoresCannotBeUsedToGuessASecret(t *testing.T) {
	o := start(t)
	stored := func() string {
		_, err := o.unplanned(apply.Reload(deployment("web", reading("Secret", "s"))), secret("s", "k", "hunter2"))
		must(t, err)
		defer func() {
			_, err = o.applier.Delete(t.Context(), o.owner)
			must(t, err)
		}()
		return fmt.Sprint(get(o, deployment("web")).Annotations["reconciler-gen.dev/inputs"])
	}
	if first, second := stored(), stored(); first == second || !strings.HasPrefix(first, "Secret/s=") {
		t.Errorf("two Secrets with one name and value give %q and %q", first, second)
	}
}

func TestReloadNeedsAPodTemplate(t *testing.T) {
	o := start(t)
	for _, obj := range []client.Object{configMap("c"), job("j", "j:1")} {
		_, err := o.try(apply.Reload(obj))
		mentions(t, err, "apply.Reload", "Deployment")
	}
}

func TestPausedOwnersSetIsLeftAlone(t *testing.T) {
	t.Parallel()
	for key, value := range map[string]string{apply.PausedAnnotation: "TRUE", "reconciler-gen.dev/Paused": "for now"} {
		t.Run(value, func(t *testing.T) {
			o := start(t)
			o.settle(configMap("c", "k", "1"), configMap("goes"), clusterRole(o.namespace))
			o.patch(o.owner, `{"metadata":{"annotations":{"`+key+`":"`+value+`"}}}`)
			o.eventually("it is paused", func() bool { return o.latest().Condition().Reason == apply.ReasonPaused })

			o.follow(configMap("c", "k", "2"), clusterRole(o.namespace))
			o.ClearRequests()
			o.patch(configMap("c"), `{"data":{"k":"edited"}}`)
			o.Resync(t)
			_, err := o.applier.Delete(t.Context(), get(o, o.owner))
			must(t, err)
			equal(t, "writes", o.Requests(reconciletest.Write), nil)
			if value != "TRUE" {
				o.awaitEvent(`Warning Paused annotation ` + key + ` is "for now"`)
			}

			o.patch(o.owner, `{"metadata":{"annotations":{"`+key+`":"False"}}}`)
			o.awaitGone(configMap("goes"))
			equal(t, "the value", get(o, configMap("c")).Data["k"], "2")
			o.patch(o.owner, `{"metadata":{"annotations":{"`+key+`":"true"}}}`)
			o.delete(o.owner)
			o.awaitGone(o.owner, clusterRole(o.namespace))
		})
	}
}

func TestWorkloadGivesNoKeyToTheSecretThatOwnsIt(t *testing.T) {
	o := start(t)
	owner := create(o, in(o.namespace, secret("login", "k", "hunter2")))
	web := apply.Reload(deployment("web", reading("Secret", "login")))
	pods := o.watchTemplates("web")
	applied := func() string {
		applier, err := apply.New(o, o.options) // It remembers nothing, as after a restart.
		must(t, err)
		_, err = applier.Apply(t.Context(), get(o, owner), web)
		must(t, err)
		return get(o, web).Annotations["reconciler-gen.dev/inputs"]
	}
	stored := applied()

	// This is the sum that earlier releases stored, and that a reader of the workload can work out for each guess.
	mac := hmac.New(sha256.New, []byte(get(o, web).OwnerReferences[0].UID))
	encoded := base64.StdEncoding.EncodeToString([]byte("hunter2"))
	fmt.Fprintf(mac, "data k %d %s", len(encoded), encoded)
	if guess := hex.EncodeToString(mac.Sum(nil)[:8]); strings.Contains(stored, guess) {
		t.Errorf("the annotation %q confirms a guess", stored)
	}
	equal(t, "the annotation after a restart", applied(), stored)
	update(o, owner, func(s *corev1.Secret) { s.Data["k"] = []byte("hunter3") })
	applied()
	o.awaitRestarts(pods, 1)
}
