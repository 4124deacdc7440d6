package chart_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

var controlPlane = reconciletest.Shared(reconciletest.Options{})

const helpers = `
{{- define "pod" -}}
spec: {restartPolicy: {{ . }}, containers: [{name: main, image: "example.com/app:1"}]}
{{- end -}}
{{- define "hook" -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ index . 0 }}
  annotations: {helm.sh/hook: "{{ index . 1 }}"}
spec:
  template:
    {{ include "pod" "Never" }}
{{- end -}}
{{- define "server" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  selector: {matchLabels: {app: server}}
  template:
    metadata: {labels: {app: server}, annotations: {checksum: "{{ . }}"}}
    {{ include "pod" "Always" }}
{{- end -}}
`

// files returns a chart named app that has the files of a txtar archive, and some helpers.
func files(archive string) fstest.MapFS {
	fsys := fstest.MapFS{
		"Chart.yaml":             {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		"templates/_helpers.tpl": {Data: []byte(helpers)},
	}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		fsys[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	return fsys
}

func load(t *testing.T, fsys fs.FS, options chart.Options) *chart.Chart {
	t.Helper()
	c, err := chart.New(nil, fsys, options)
	must(t, err)
	return c
}

func valuesOf(text string) (values map[string]any, err error) {
	err = yaml.Unmarshal([]byte(text), &values)
	return values, err
}

func offlineOwner() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: ownerName}}
}

// withStoppedClock runs a test in which computing takes no time. On a busy machine the race detector slows
// a rendering by a hundred times, and the time limit would then answer in the place of the limit under test.
func withStoppedClock(t *testing.T, test func(*testing.T)) {
	t.Helper()
	synctest.Test(t, test)
}

// renderOffline returns the objects by name, with no cluster.
func renderOffline(t *testing.T, fsys fs.FS, options chart.Options, valuesYAML string) (map[string]*unstructured.Unstructured, error) {
	t.Helper()
	values, err := valuesOf(valuesYAML)
	must(t, err)
	c := load(t, fsys, options)
	var objects []client.Object
	withStoppedClock(t, func(t *testing.T) { objects, err = c.Render(t.Context(), offlineOwner(), values) })
	named := map[string]*unstructured.Unstructured{}
	for _, obj := range objects {
		named[obj.GetName()] = obj.(*unstructured.Unstructured)
	}
	return named, err
}

// An operator runs a chart in a namespace of its own. Its owner is a PodTemplate, which has
// a generation, and the values are YAML in the argument of its container.
type operator struct {
	*testing.T
	*reconciletest.Manager
	cluster   *reconciletest.Cluster
	nodes     *reconciletest.Nodes
	namespace string

	// source is what the next start of the operator loads.
	source  fs.FS
	options chart.Options
	// last is the outcome of the latest pass.
	last atomic.Pointer[metav1.Condition]

	mu   sync.Mutex
	jobs []string
}

const (
	ownerName   = "blog"
	releaseName = "reconciler-gen.release.app." + ownerName
)

func start(t *testing.T, archive string, options chart.Options, more ...reconciletest.Option) *operator {
	t.Helper()
	o := &operator{T: t, cluster: controlPlane(t), source: files(archive), options: options}
	o.namespace = o.cluster.Namespace(t)
	o.nodes = reconciletest.PlayNodes(t, o.cluster, o.namespace)
	o.noteJobs()
	o.Manager = o.cluster.Run(t, o.setup, more...)
	return o
}

func (o *operator) setup(ctx context.Context, mgr manager.Manager) error {
	c, err := chart.New(nil, o.source, o.options)
	if err != nil {
		return err
	}
	render := func(ctx context.Context, owner client.Object) ([]client.Object, error) {
		values, err := valuesOf(owner.(*corev1.PodTemplate).Template.Spec.Containers[0].Args[0])
		if err != nil {
			return nil, err
		}
		return c.Render(ctx, owner, values)
	}
	applier, err := apply.New(mgr, apply.Options{FieldManager: o.namespace, PreviousManagers: []string{"helm"}, DeleteHooks: render})
	if err != nil {
		return err
	}
	options := reconcile.Options{Dependents: applier, Manages: func(obj client.Object) bool { return obj.GetNamespace() == o.namespace }}
	return reconcile.NewLoop[corev1.PodTemplate]("releases", mgr, options).Run(ctx, reconcile.Handler[*corev1.PodTemplate]{
		Reconcile: func(ctx context.Context, owner *corev1.PodTemplate) (reconcile.Result, error) {
			objects, err := render(ctx, owner)
			result := apply.Result{Generation: owner.Generation, Err: err}
			if err == nil {
				result, err = applier.Apply(ctx, owner, objects...)
			}
			o.last.Store(new(result.Condition()))
			return reconcile.Result{}, err
		},
	})
}

// noteJobs records the name of each Job that is created.
func (o *operator) noteJobs() {
	jobs, err := o.cluster.Client.Watch(o.Context(), &batchv1.JobList{}, client.InNamespace(o.namespace))
	must(o.T, err)
	go func() {
		for event := range jobs.ResultChan() {
			if event.Type == watch.Added {
				o.mu.Lock()
				o.jobs = append(o.jobs, event.Object.(*batchv1.Job).Name)
				o.mu.Unlock()
			}
		}
	}()
}

// ran asserts which Jobs were created since it was last called, and in which order.
func (o *operator) ran(want ...string) {
	o.Helper()
	reconciletest.Eventually(o.T, func() error {
		o.mu.Lock()
		defer o.mu.Unlock()
		if len(o.jobs) < len(want) {
			return fmt.Errorf("the Jobs %q ran, want %q", o.jobs, want)
		}
		return nil
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	equal(o.T, "the Jobs that ran", o.jobs, want)
	o.jobs = nil
}

func (o *operator) owner() *corev1.PodTemplate {
	return &corev1.PodTemplate{ObjectMeta: o.meta(ownerName)}
}

func (o *operator) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: o.namespace, Name: name}
}

// setValues creates or changes the owner.
func (o *operator) setValues(values string) {
	o.Helper()
	owner := o.owner()
	owner.Template.Spec.Containers = []corev1.Container{{Name: "values", Image: "none", Args: []string{values + "\n"}}}
	err := o.cluster.Client.Patch(o.Context(), owner.DeepCopy(), client.Merge)
	if apierrors.IsNotFound(err) {
		err = o.cluster.Client.Create(o.Context(), owner)
	}
	must(o.T, err)
}

// await waits for a pass over the owner as it is now, whose status or message holds text, and returns the message.
func (o *operator) await(text string) (message string) {
	o.Helper()
	return o.awaitAny(text)
}

func (o *operator) awaitAny(texts ...string) (message string) {
	o.Helper()
	generation := get[corev1.PodTemplate](o, ownerName).Generation
	reconciletest.Eventually(o.T, func() error {
		last := o.last.Load()
		says := func(text string) bool {
			return strings.Contains("Ready="+string(last.Status)+" "+last.Reason+" "+last.Message, text)
		}
		if last == nil || last.ObservedGeneration != generation || !slices.ContainsFunc(texts, says) {
			return fmt.Errorf("the last pass gave %v, want %q", last, texts)
		}
		message = last.Message
		return nil
	})
	return message
}

func (o *operator) install(values string) {
	o.Helper()
	o.setValues(values)
	o.await("Ready=True")
}

// restart starts the operator afresh, and waits until it is ready and quiet.
func (o *operator) restart() {
	o.Helper()
	o.Stop()
	o.last.Store(nil)
	o.Manager = o.Restart(o.T)
	o.await("Ready=True")
	o.Quiet(o.T)
}

func (o *operator) wroteNothing() {
	o.Helper()
	equal(o.T, "writes", fmt.Sprint(o.Requests(reconciletest.Write)), "[]")
}

func (o *operator) create(obj client.Object) {
	o.Helper()
	must(o.T, o.cluster.Client.Create(o.Context(), obj))
}

func (o *operator) delete(obj client.Object) {
	o.Helper()
	must(o.T, o.cluster.Client.Delete(o.Context(), obj))
}

func (o *operator) awaitGone(obj client.Object) {
	o.Helper()
	reconciletest.Eventually(o.T, func() error { return reconciletest.Gone(o.Context(), o.cluster.Client, obj) })
}

// awaitData waits until a ConfigMap has a value.
func (o *operator) awaitData(name, key, want string) {
	o.Helper()
	reconciletest.Eventually(o.T, func() error {
		var found corev1.ConfigMap
		if err := o.cluster.Client.Get(o.Context(), client.ObjectKey{Namespace: o.namespace, Name: name}, &found); err != nil || found.Data[key] != want {
			return errors.Join(err, fmt.Errorf("%s of %s is %q, want %q", key, name, found.Data[key], want))
		}
		return nil
	})
}

func (o *operator) secret(name string) map[string]string {
	o.Helper()
	data := map[string]string{}
	for key, value := range get[corev1.Secret](o, name).Data {
		data[key] = string(value)
	}
	return data
}

func get[S any, T interface {
	*S
	client.Object
}](o *operator, name string) T {
	o.Helper()
	obj := T(new(S))
	must(o.T, o.cluster.Client.Get(o.Context(), client.ObjectKey{Namespace: o.namespace, Name: name}, obj))
	return obj
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
