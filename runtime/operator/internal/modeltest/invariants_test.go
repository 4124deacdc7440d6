package modeltest

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// An invariant is told of each write in turn, and returns an error at a write that breaks it.
type invariant func(version) error

// checkHistory stops the operator, and holds every state that the cluster has had against the invariants.
func (w *world) checkHistory() {
	w.stop()
	reconciletest.Eventually(w.t, func() error { return w.history.isComplete(w.t.Context()) })
	all := w.history.all()
	for _, holds := range []invariant{
		claimsStay, strangersStay, passwordsStay(), backupComesFirst(), rolloutsArePaced(w.limit),
	} {
		for _, v := range all {
			if err := holds(v); err != nil {
				w.t.Errorf("at revision %d: %v", v.revision, err)
				break
			}
		}
	}
	if w.t.Failed() {
		w.t.Logf("The history:\n%s", describeHistory(all))
	}
}

func claimsStay(v version) error {
	if v.resource == claims && v.isDeleted() {
		return fmt.Errorf("%s is deleted", v.key)
	}
	return nil
}

// strangersStay covers what the garbage collector does. The machine reports the operator's own writes.
func strangersStay(v version) error {
	if v.owner() == stranger && v.isDeleted() {
		return fmt.Errorf("%s is deleted", v.key)
	}
	return nil
}

// passwordsStay lets a password change only to a new password of a user's. That holds across the
// recreation of a Secret, and across the deletion of its owner, since the claims stay.
func passwordsStay() invariant {
	current, used := map[key]string{}, sets.New[string]()
	return func(v version) error {
		if v.resource != secrets || v.name != v.owner()+"-credentials" && v.name != v.owner()+"-key" {
			return nil
		}
		secret := v.object.(*corev1.Secret)
		password := string(secret.Data["password"])
		before, existed := current[v.key]
		isEdit := isEdited(secret) && !used.Has(password)
		if existed && password != before && !isEdit {
			return fmt.Errorf("%s loses the password %q to %q", v.key, before, password)
		}
		current[v.key] = password
		used.Insert(password)
		return nil
	}
}

// backupComesFirst keeps what a PreDelete hook needs until that hook has succeeded for the latest Widget.
func backupComesFirst() invariant {
	latest, backedUp, deleted := map[string]*testv1.Widget{}, sets.New[types.UID](), sets.New[types.UID]()
	return func(v version) error {
		if w, ok := v.object.(*testv1.Widget); ok {
			latest[w.Name] = w
		}
		w := latest[v.owner()]
		if w == nil || w.Spec.Every == nil {
			return nil
		}
		if job, ok := v.object.(*batchv1.Job); ok && v.name == w.Name+"-backup" && job.Status.Succeeded > 0 {
			backedUp.Insert(w.UID)
		}

		isNeeded := slices.Contains([]string{w.Name + "-db", w.Name + "-web", w.Name + "-config"}, v.name)
		if !isNeeded || !v.isDeleted() || deleted.Has(v.object.GetUID()) {
			return nil
		}
		deleted.Insert(v.object.GetUID())
		keepsItsPods := slices.Contains(v.object.GetFinalizers(), metav1.FinalizerOrphanDependents)
		if !keepsItsPods && !backedUp.Has(w.UID) {
			return fmt.Errorf("%s is deleted with no backup", v.key)
		}
		return nil
	}
}
