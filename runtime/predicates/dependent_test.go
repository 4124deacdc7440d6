package predicates_test

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/predicates"
)

var (
	updates    = predicates.Dependent{WatchUpdate: true}
	withStatus = predicates.Dependent{WatchUpdate: true, WatchStatus: true}
)

// rollout returns a Deployment as a server stores it, before and after an edit.
func rollout(t testing.TB, edit func(*appsv1.Deployment)) event.UpdateEvent {
	t.Helper()
	data, err := os.ReadFile("testdata/deployment.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var before, after appsv1.Deployment
	for _, d := range []*appsv1.Deployment{&before, &after} {
		if err := yaml.UnmarshalStrict(data, d); err != nil {
			t.Fatal(err)
		}
	}
	after.ResourceVersion += "1"
	edit(&after)
	return event.UpdateEvent{ObjectOld: &before, ObjectNew: &after}
}

func becomeReady(d *appsv1.Deployment) { d.Status.ReadyReplicas++ }

func untyped(t testing.TB, e event.UpdateEvent) event.UpdateEvent {
	t.Helper()
	convert := func(obj client.Object) client.Object {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			t.Fatal(err)
		}
		return &unstructured.Unstructured{Object: fields}
	}
	return event.UpdateEvent{ObjectOld: convert(e.ObjectOld), ObjectNew: convert(e.ObjectNew)}
}

func TestOnlyUpdatesAndDeletionsCanPass(t *testing.T) {
	edit := rollout(t, func(d *appsv1.Deployment) { d.Spec.Paused = true })
	for dependent, want := range map[predicates.Dependent][4]bool{
		{}:                  {},
		{WatchStatus: true}: {},
		{WatchDelete: true}: {2: true},
		{WatchUpdate: true}: {3: true},
	} {
		got := [4]bool{dependent.Create(event.CreateEvent{}), dependent.Generic(event.GenericEvent{}), dependent.Delete(event.DeleteEvent{}), dependent.Update(edit)}
		if got != want {
			t.Errorf("%+v: create, generic, delete, update = %v, want %v", dependent, got, want)
		}
	}
}

func TestUpdatePassesWhenSomethingMatters(t *testing.T) {
	for name, tc := range map[string]struct {
		edit             func(*appsv1.Deployment)
		plain, forStatus bool
	}{
		"resourceVersion": {func(*appsv1.Deployment) {}, false, false},
		"managedFields":   {func(d *appsv1.Deployment) { d.ManagedFields = nil }, false, false},
		"type meta":       {func(d *appsv1.Deployment) { d.TypeMeta = metav1.TypeMeta{} }, false, false},
		"status":          {becomeReady, false, true},
		"label added":     {func(d *appsv1.Deployment) { d.Labels["status"] = "" }, true, true},
		"labels removed":  {func(d *appsv1.Deployment) { d.Labels = nil }, true, true},
		"deletion begun":  {func(d *appsv1.Deployment) { d.DeletionTimestamp = new(metav1.Now()) }, true, true},
		"replicas at 0":   {func(d *appsv1.Deployment) { *d.Spec.Replicas = 0 }, true, true},
		"nested metadata": {func(d *appsv1.Deployment) { d.Spec.Template.ResourceVersion = "1" }, true, true},
		"order of a list": {func(d *appsv1.Deployment) { slices.Reverse(d.Spec.Template.Spec.Containers[0].Env) }, true, true},
		"a quantity": {func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("101m")
		}, true, true},
	} {
		typed := rollout(t, tc.edit)
		for _, e := range []event.UpdateEvent{typed, untyped(t, typed)} {
			original := e.ObjectNew.DeepCopyObject()
			if plain, forStatus := updates.Update(e), withStatus.Update(e); plain != tc.plain || forStatus != tc.forStatus {
				t.Errorf("%s of a %T: got %t and, with WatchStatus, %t", name, e.ObjectNew, plain, forStatus)
			}
			if !cmp.Equal(original, runtime.Object(e.ObjectNew)) {
				t.Errorf("%s: the %T was changed", name, e.ObjectNew)
			}
		}
	}
}

func TestMetadataAlonePassesWhenInDoubt(t *testing.T) {
	update := func(before, after metav1.ObjectMeta) event.UpdateEvent {
		return event.UpdateEvent{ObjectOld: meta.AsPartialObjectMetadata(&before), ObjectNew: meta.AsPartialObjectMetadata(&after)}
	}
	type m = metav1.ObjectMeta
	for name, tc := range map[string]struct {
		event            event.UpdateEvent
		plain, forStatus bool
	}{
		"a resync":        {update(m{ResourceVersion: "1"}, m{ResourceVersion: "1"}), false, false},
		"no generation":   {update(m{ResourceVersion: "1"}, m{ResourceVersion: "2"}), true, true},
		"same generation": {update(m{ResourceVersion: "1", Generation: 1}, m{ResourceVersion: "2", Generation: 1}), false, true},
		"new generation":  {update(m{ResourceVersion: "1", Generation: 1}, m{ResourceVersion: "2", Generation: 2}), true, true},
		"no old object":   {event.UpdateEvent{ObjectNew: &corev1.Secret{}}, true, true},
		"different types": {event.UpdateEvent{ObjectOld: &corev1.ConfigMap{}, ObjectNew: &corev1.Secret{}}, true, true},
	} {
		if plain, forStatus := updates.Update(tc.event), withStatus.Update(tc.event); plain != tc.plain || forStatus != tc.forStatus {
			t.Errorf("%s: got %t and, with WatchStatus, %t", name, plain, forStatus)
		}
	}
}

// byCopying is the plain way to decide: the oracle of a test, and the baseline of the benchmark.
func byCopying(e event.UpdateEvent) bool {
	strip := func(obj client.Object) client.Object {
		obj = obj.DeepCopyObject().(client.Object)
		obj.SetResourceVersion("")
		obj.SetManagedFields(nil)
		switch obj := obj.(type) {
		case *unstructured.Unstructured:
			delete(obj.Object, "status")
		case *appsv1.Deployment:
			obj.Status = appsv1.DeploymentStatus{}
		}
		return obj
	}
	return !reflect.DeepEqual(strip(e.ObjectOld), strip(e.ObjectNew))
}

// leaves calls visit with each string, number and bool below v that is not in a map.
func leaves(v reflect.Value, path string, visit func(string, reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		leaves(v.Elem(), path, visit)
	case reflect.Struct:
		for field, value := range v.Fields() {
			leaves(value, path+"."+field.Name, visit)
		}
	case reflect.Slice:
		for i := range v.Len() {
			leaves(v.Index(i), path, visit)
		}
	case reflect.String, reflect.Bool, reflect.Int32, reflect.Int64:
		if v.CanSet() && !v.IsZero() && !strings.HasPrefix(path, ".TypeMeta") {
			visit(path, v)
		}
	}
}

func TestAgreesWithCopyingOnAChangeOfEachField(t *testing.T) {
	e, passed := rollout(t, func(*appsv1.Deployment) {}), map[bool]int{}
	leaves(reflect.ValueOf(e.ObjectNew), "", func(path string, field reflect.Value) {
		original := reflect.ValueOf(field.Interface())
		field.SetZero()
		defer field.Set(original)
		for _, e := range []event.UpdateEvent{e, untyped(t, e)} {
			got := updates.Update(e)
			if passed[got]++; got != byCopying(e) {
				t.Errorf("%s of a %T: got %t", path, e.ObjectNew, got)
			}
		}
	})
	if passed[true] == 0 || passed[false] == 0 {
		t.Errorf("outcomes: %v, want both", passed)
	}
}

func TestUnstructuredIsComparedWithoutAllocating(t *testing.T) {
	e := untyped(t, rollout(t, becomeReady))
	if n := testing.AllocsPerRun(10, func() { updates.Update(e) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// logged holds the global logger's output, which can be set only once.
var logged strings.Builder

func TestMain(m *testing.M) {
	log.SetLogger(funcr.New(func(_, line string) { logged.WriteString(line) }, funcr.Options{Verbosity: 2}))
	m.Run()
}

func TestLogSaysWhatChangedButNotASecretsValues(t *testing.T) {
	explain := func(e event.UpdateEvent) string {
		logged.Reset()
		updates.Update(e)
		return strings.ReplaceAll(logged.String(), `\"`, `"`)
	}
	got := explain(rollout(t, func(d *appsv1.Deployment) { d.Status.Replicas, *d.Spec.Replicas = 9, 5 }))
	if want := `[{"value":5,"op":"replace","path":"/spec/replicas"}]`; !strings.Contains(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}

	before := &corev1.Secret{Data: map[string][]byte{"password": []byte("hunter1")}}
	after := &corev1.Secret{Data: map[string][]byte{"password": []byte("hunter2")}}
	after.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "hunter2"}
	typed := event.UpdateEvent{ObjectOld: before, ObjectNew: after}
	plain := untyped(t, typed)
	plain.ObjectNew.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	partial := event.UpdateEvent{ObjectOld: meta.AsPartialObjectMetadata(before), ObjectNew: meta.AsPartialObjectMetadata(after)}
	for _, e := range []event.UpdateEvent{typed, plain, partial} {
		if got := explain(e); !strings.Contains(got, "/metadata/annotations") || strings.Contains(got, "hunter") || strings.Contains(got, "aHVudGVy") {
			t.Errorf("a %T is logged as %s", e.ObjectNew, got)
		}
	}
}

func BenchmarkStatusOnlyUpdate(b *testing.B) {
	typed := rollout(b, becomeReady)
	for _, form := range []struct {
		name  string
		event event.UpdateEvent
	}{{"unstructured", untyped(b, typed)}, {"typed", typed}} {
		for _, way := range []struct {
			name   string
			update func(event.UpdateEvent) bool
		}{{"Dependent", updates.Update}, {"copying", byCopying}} {
			b.Run(form.name+"/"+way.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if way.update(form.event) {
						b.Fatal("the update passed")
					}
				}
			})
		}
	}
}
