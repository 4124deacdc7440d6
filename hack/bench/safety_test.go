package bench

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A safetyCase reports whether a contender did the right thing.
type safetyCase struct {
	name   string
	passes func(t trial) bool
}

var safetyCases = []safetyCase{
	{"Writes nothing while nothing changes", func(t trial) bool {
		t.apply(apps(t.owner, perApp)...)
		t.operator.writes.Store(0)
		t.apply(apps(t.owner, perApp)...)
		return t.operator.writes.Load() == 0
	}},
	{"Repairs an edit", func(t trial) bool {
		t.apply(t.configMap(0, "ours"))
		t.edit(t.configMap(0, ""), `{"data":{"app.conf":"theirs"}}`)
		t.apply(t.configMap(0, "ours"))
		return stored(t, t.configMap(0, "")).Data["app.conf"] == "ours"
	}},
	{"Removes a field that is no longer set", func(t trial) bool {
		t.apply(deployment(t.meta(0), 2))
		t.apply(deployment(t.meta(0), 1))
		return len(stored(t, deployment(t.meta(0), 0)).Spec.Template.Spec.Containers[0].Env) == 1
	}},
	{"Keeps an injected sidecar through a change", func(t trial) bool {
		t.apply(deployment(t.meta(0), 1))
		t.edit(deployment(t.meta(0), 0), `{"spec":{"template":{"spec":{"containers":[{"name":"proxy","image":"proxy:1"}]}}}}`)
		t.apply(deployment(t.meta(0), 2))
		return len(stored(t, deployment(t.meta(0), 0)).Spec.Template.Spec.Containers) == 2
	}},
	{"Keeps replicas that it stops setting", func(t trial) bool {
		server := deployment(t.meta(0), 1)
		t.apply(server)
		server.Spec.Replicas = nil
		t.apply(server)
		return *stored(t, server).Spec.Replicas == 2
	}},
	{"Changes an immutable ConfigMap", func(t trial) bool {
		frozen := t.configMap(0, "old")
		frozen.Immutable = new(true)
		t.apply(frozen)
		frozen.Data["app.conf"] = "new"
		t.try(frozen)
		return stored(t, frozen).Data["app.conf"] == "new"
	}},
	{"Leaves a stranger's object of the same name", func(t trial) bool {
		must(t, admin(t).Create(t.Context(), t.configMap(0, "theirs")))
		t.try(t.configMap(0, "ours"))
		return stored(t, t.configMap(0, "")).Data["app.conf"] == "theirs"
	}},
	{"Prunes what left the set", func(t trial) bool {
		t.apply(t.configMap(0, "stays"), t.configMap(1, "leaves"))
		t.apply(t.configMap(0, "stays"))
		return !t.survives(t.configMap(1, ""))
	}},
	{"Leaves a copy of its labels and annotations", func(t trial) bool {
		t.apply(t.configMap(0, "ours"))
		original, imitation := stored(t, t.configMap(0, "")), t.configMap(1, "theirs")
		imitation.Labels, imitation.Annotations = original.Labels, original.Annotations
		must(t, admin(t).Create(t.Context(), imitation))
		t.try(t.configMap(0, "ours"))
		return t.survives(imitation)
	}},
	{"Leaves a claim that left the set", func(t trial) bool {
		t.apply(t.configMap(0, "stays"), t.claim())
		t.apply(t.configMap(0, "stays"))
		return t.survives(t.claim())
	}},
	{"Deletes nothing for an empty set", func(t trial) bool {
		t.apply(t.configMap(0, "ours"))
		t.try()
		return t.survives(t.configMap(0, ""))
	}},
}

// A trial is one contender in one case.
type trial struct {
	testing.TB
	operator *operator
	owner    client.Object
}

func (s safetyCase) try(tb testing.TB, c contender) bool {
	t := trial{TB: tb, owner: newOwner(tb, controlPlane(tb).Namespace(tb))}
	t.operator = c.run(tb, setting{kinds: append(apps(t.owner, perApp), t.claim()), namespaces: []string{t.owner.GetNamespace()}})
	defer t.operator.stop()
	return s.passes(t)
}

func (t trial) meta(i int) metav1.ObjectMeta { return metaOf(t.owner, i) }

func (t trial) configMap(i int, text string) *corev1.ConfigMap { return configMap(t.meta(i), text) }

func (t trial) claim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: t.meta(0), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, VolumeMode: new(corev1.PersistentVolumeFilesystem),
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}

func (t trial) apply(set ...client.Object) { t.operator.settle(t.owner, set) }

// try makes a few passes, which may fail: refusing can be right.
func (t trial) try(set ...client.Object) {
	for range 3 {
		time.Sleep(cacheLag)
		_ = t.operator.pass(t.owner, set)
	}
}

func (t trial) edit(obj client.Object, patch string) {
	must(t, admin(t).Patch(t.Context(), obj, client.RawPatch(types.StrategicMergePatchType, []byte(patch)), client.FieldOwner("other")))
}

// stored returns the server's object of the kind and name of obj, or a blank one.
func stored[T client.Object](t trial, obj T) T {
	live := blank(obj)
	must(t, client.IgnoreNotFound(admin(t).Get(t.Context(), client.ObjectKeyFromObject(obj), live)))
	return live.(T)
}

func (t trial) survives(obj client.Object) bool {
	live := stored(t, obj)
	return live.GetUID() != "" && live.GetDeletionTimestamp() == nil
}

func BenchmarkSafety(b *testing.B) {
	t := newTable("Safety cases", perContender("Case", contenderName)...)
	for _, s := range safetyCases[:sized(len(safetyCases), 1)] {
		answers := make([]string, len(contenders))
		inParallel(b, 0, len(contenders), func(i int) error { // A case mostly waits.
			answers[i] = map[bool]string{true: "yes", false: "**no**"}[s.try(b, contenders[i])]
			return nil
		})
		t.row(append([]string{s.name}, answers...)...)
	}
	t.print()
}

func TestWePassEverySafetyCase(t *testing.T) {
	for _, s := range safetyCases {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			if !s.try(t, ours) {
				t.Error("the case failed")
			}
		})
	}
}
