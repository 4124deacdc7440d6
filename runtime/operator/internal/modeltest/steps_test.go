package modeltest

import (
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// editedPassword begins each password that a user has chosen.
const editedPassword = "edited"

// steps has each step as often as its weight.
var steps = []func(*world, *owner){
	(*world).deployGoodBuild, (*world).deployGoodBuild, (*world).deployBadBuild,
	(*world).editSpec, (*world).replaceOwner, (*world).togglePause, (*world).deleteOwner, (*world).deleteOwner,
	(*world).editSettings, (*world).removeSettings, (*world).editLicense, (*world).editPassword,
	(*world).copyDependent, (*world).corruptPod,
	(*world).lagWatch, (*world).breakWatch, (*world).crash, (*world).crash,
}

// takeRandomStep often returns while the operator is still busy with the step.
func (w *world) takeRandomStep() {
	step, o := oneOf(w, steps...), oneOf(w, w.owners...)
	if o.deleted && oneOf(w, true, false) {
		w.remakeOwner(o)
	}
	step(w, o)
	if oneOf(w, true, false) {
		w.rest()
	}
	time.Sleep(oneOf(w, 0, 10*time.Millisecond, 50*time.Millisecond))
}

// mendTroubles leaves a crash that is due, so that it meets the mending.
func (w *world) mendTroubles() {
	w.t.Log("The troubles are mended.")
	w.resumeRollouts()
	for _, o := range w.owners {
		if o.deleted {
			w.remakeOwner(o)
		}
		if o.settings == "" {
			w.editSettings(o)
		}
		if o.paused {
			w.togglePause(o)
		}
		if o.text == strangersAccount {
			w.rename(o, w.unique(o.name))
			w.patchSpec(o)
		}
	}
	if w.build.isBad() {
		w.deploy(w.lastGood)
	}
	for resource := range emptyLists {
		w.machine.watches.setLag(resource, 0)
	}
}

// nextBuild changes a few things in the last good build.
func (w *world) nextBuild() build {
	b := w.lastGood
	for range oneOf(w, 1, 1, 2, 3) {
		oneOf(w,
			func() { b.db = w.unique("db") },
			func() { b.web = w.unique("web") },
			func() { b.migration = w.unique("migrate") },
			func() { b.tuning = w.unique("tuning") },
			func() { b.secretType = corev1.SecretType(w.unique("example.com/type")) },
			func() { b.headroom++ },
			func() { b.dashboard = !b.dashboard },
			func() { b.grants = w.unique("grants") },
		)()
	}
	return b
}

func (w *world) deployGoodBuild(*owner) {
	w.resumeRollouts()
	w.lastGood = w.nextBuild()
	w.deploy(w.lastGood)
}

func (w *world) deployBadBuild(*owner) {
	b := w.nextBuild()
	*oneOf(w, &b.db, &b.web, &b.migration) = badImage
	w.lastGood.headroom = b.headroom // Claims cannot shrink again.
	w.deploy(b)
}

func (w *world) editSettings(o *owner) {
	exists := o.settings != ""
	o.settings = w.unique("settings")
	w.t.Logf("%s gets the input %s.", o.name, o.settings)
	settings := configMap(o.name+"-settings", o.settings)
	if exists {
		must(w.t, w.client.Update(w.t.Context(), settings))
	} else {
		w.create(settings)
	}
}

func (w *world) removeSettings(o *owner) {
	w.t.Logf("%s loses its input.", o.name)
	o.settings = ""
	must(w.t, client.IgnoreNotFound(w.client.Delete(w.t.Context(), configMap(o.name+"-settings", ""))))
}

// editLicense may also keep the Deployments from rolling out, until the next good build.
func (w *world) editLicense(*owner) {
	stalls := oneOf(w, true, false)
	w.t.Logf("The license changes, and Deployments stall: %t.", stalls)
	w.resumeRollouts()
	if stalls {
		w.resumeRollouts = w.nodes.Hold(func(obj client.Object) bool {
			_, isDeployment := obj.(*appsv1.Deployment)
			return isDeployment
		})
	}
	must(w.t, w.patch(secret(license, nil), `{"stringData": {"text": %q}}`, w.unique("license")))
}

// editPassword edits it twice: now, and just before the write with which the operator follows the first edit.
func (w *world) editPassword(o *owner) {
	w.t.Logf("The password of %s is edited.", o.name)
	credentials := key{secrets, o.name + "-credentials"}
	edit := func(password string) func() {
		return func() {
			err := w.patch(secret(credentials.name, nil), `{"stringData": {"password": %q}}`, password)
			if client.IgnoreNotFound(err) != nil { // The Secret is absent while it is recreated.
				w.t.Error(err)
			}
		}
	}
	first, second := edit(w.unique(editedPassword)), edit(w.unique(editedPassword))
	w.process.rivals.Store(credentials, second)
	first()
}

// copyDependent makes a stranger's object with all the labels and annotations of a dependent.
func (w *world) copyDependent(o *owner) {
	source := oneOf(w,
		key{deployments, o.name + "-web"}, key{secrets, o.name + "-credentials"}, key{configMaps, o.name + "-config"})
	w.t.Logf("%s is copied.", source)
	versions := w.history.of(source)
	copied := versions[len(versions)-1].object.DeepCopyObject().(client.Object)
	copied.SetName(w.unique(stranger))
	copied.SetUID("")
	copied.SetResourceVersion("")
	copied.SetManagedFields(nil)
	copied.SetOwnerReferences(nil)
	copied.SetFinalizers(nil)
	w.create(copied)
}

func (w *world) corruptPod(o *owner) {
	w.t.Logf("The pod of %s is corrupt.", o.name)
	if pod := live[*corev1.Pod](w.history, key{pods, o.name + "-db-0"}); pod != nil {
		w.outside.corruptPod(pod.UID)
	}
}

func (w *world) anyResource() string { return oneOf(w, slices.Sorted(maps.Keys(emptyLists))...) }

func (w *world) lagWatch(*owner) {
	resource, lag := w.anyResource(), oneOf(w, 50*time.Millisecond, 300*time.Millisecond)
	w.t.Logf("The watches of %s lag by %s.", resource, lag)
	w.machine.watches.setLag(resource, lag)
}

func (w *world) breakWatch(*owner) {
	resource, expires := w.anyResource(), oneOf(w, true, false)
	w.t.Logf("The watches of %s break, and expire: %t.", resource, expires)
	w.machine.watches.cut(resource, expires)
}

func (w *world) crash(*owner) {
	writes := 1 + w.random.Int64N(12)
	w.t.Logf("The operator will die after %d writes.", writes)
	w.machine.writesLeft.Store(writes)
}
