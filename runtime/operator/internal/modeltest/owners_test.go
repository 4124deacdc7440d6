package modeltest

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func (w *world) createOwner(o *owner) {
	w.rename(o, w.unique(o.name))
	o.deleted, o.paused = false, false
	o.stored = o.manifest()
	w.create(o.stored)
}

func (w *world) remakeOwner(o *owner) {
	if o.settings == "" { // The delete hooks cannot be rendered without them.
		w.editSettings(o)
	}
	w.t.Logf("%s is made again once it is gone.", o.name)
	w.await(func() error {
		if old := live[*testv1.Widget](w.history, key{widgets, o.name}); old != nil {
			return fmt.Errorf("%s is not gone, and says %s", o.name, describeReady(old))
		}
		return reconciletest.Gone(w.t.Context(), w.client, o.stored)
	})
	o.text = "" // An account that the last Widget has orphaned is still needed.
	o.size += oneOf[int64](w, 0, 0, 1)
	w.createOwner(o)
}

// deleteOwner spares a Widget that lacks the finalizer, which the server would remove without asking the operator.
func (w *world) deleteOwner(o *owner) {
	cascade := oneOf(w,
		metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan)
	if o.deleted {
		return
	}
	if !w.hasFinalizer(o) {
		w.rest()
	}
	if !w.hasFinalizer(o) {
		return
	}
	w.t.Logf("%s is deleted with the cascade %s.", o.name, cascade)
	if cascade == metav1.DeletePropagationOrphan {
		w.orphaning.Insert(o.stored.UID)
	} else {
		w.outside.giveUp(o.text)
	}
	o.deleted = true
	must(w.t, w.client.Delete(w.t.Context(), o.stored, client.PropagationPolicy(cascade)))
}

func (w *world) hasFinalizer(o *owner) bool {
	var stored testv1.Widget
	must(w.t, w.client.Get(w.t.Context(), client.ObjectKey{Name: o.name}, &stored))
	return len(stored.Finalizers) > 0
}

func (w *world) rename(o *owner, text string) {
	w.outside.giveUp(o.text)
	w.outside.need(text)
	o.text = text
}

func (w *world) changeSpec(o *owner) {
	oneOf(w,
		func() { w.rename(o, w.unique(o.name)) },
		func() { w.rename(o, strangersAccount) },
		func() { o.size++ },
		func() { o.size++ },
	)()
}

func (w *world) editSpec(o *owner) {
	if !o.deleted {
		w.changeSpec(o)
		w.patchSpec(o)
	}
}

func (w *world) patchSpec(o *owner) {
	w.t.Logf("%s gets the text %s and the size %d.", o.name, o.text, o.size)
	must(w.t, w.patch(o.stored, `{"spec": {"text": %q, "size": "%dGi"}}`, o.text, o.size))
}

// replaceOwner does what kubectl replace does, which takes the operator's record and finalizer off the Widget.
func (w *world) replaceOwner(o *owner) {
	if o.deleted {
		return
	}
	oneOf(w, func() {}, func() { w.changeSpec(o) }, func() { o.paused = !o.paused })()
	w.t.Logf("%s is replaced, with the text %s, the size %d and paused: %t.", o.name, o.text, o.size, o.paused)
	must(w.t, retry.RetryOnConflict(wait.Backoff{Steps: 100}, func() error {
		if err := w.client.Get(w.t.Context(), client.ObjectKey{Name: o.name}, o.stored); err != nil {
			return err
		}
		resourceVersion := o.stored.ResourceVersion
		o.stored = o.manifest()
		o.stored.ResourceVersion = resourceVersion
		return w.client.Update(w.t.Context(), o.stored)
	}))
}

func (w *world) togglePause(o *owner) {
	if o.deleted {
		return
	}
	o.paused = !o.paused
	w.t.Logf("%s is paused: %t.", o.name, o.paused)
	must(w.t, w.patch(o.stored, `{"metadata": {"annotations": {%q: "%t"}}}`, apply.PausedAnnotation, o.paused))
}
