package modeltest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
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
		password := string(v.object.(*corev1.Secret).Data["password"])
		before, existed := current[v.key]
		isEdit := strings.HasPrefix(password, editedPassword) && !used.Has(password)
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

// pacing follows which workloads are rolling out, by their templates and their health. It takes only the
// cause from the operator's labels, and only where the restart could have had either cause.
type pacing struct {
	// latest has the last version of each workload that was not being deleted.
	latest map[key]client.Object
	// rolling is true for a workload that may be restarting for the license alone.
	rolling map[key]bool
	// exempt are the owners that are terminating, or have not been Ready since their spec was edited.
	exempt sets.Set[string]
	// readyAt has the generation at which each Widget was last Ready.
	readyAt map[types.UID]int64
}

// rolloutsArePaced limits the owners that restart healthy pods for one cause, other than their own spec.
func rolloutsArePaced(limit int) invariant {
	p := pacing{map[key]client.Object{}, map[key]bool{}, sets.New[string](), map[types.UID]int64{}}
	return func(v version) error {
		switch {
		case v.resource == widgets:
			p.followOwner(v)
		case v.isWorkload() && !v.isDeleted():
			p.followWorkload(v)
		}
		for cause, owners := range p.ownersByCause() {
			if owners.Len() > limit {
				return fmt.Errorf("%q are rolling out for %s, with a limit of %d", sets.List(owners), cause, limit)
			}
		}
		return nil
	}
}

func (p pacing) followOwner(v version) {
	w := v.object.(*testv1.Widget)
	ready := meta.FindStatusCondition(w.Status.Conditions, apply.ConditionReady)
	if ready != nil && ready.Status == metav1.ConditionTrue {
		p.readyAt[w.UID] = ready.ObservedGeneration
	}
	p.exempt.Delete(w.Name)
	if v.isDeleted() || p.readyAt[w.UID] != w.Generation {
		p.exempt.Insert(w.Name)
	}
	if v.isDeleted() {
		maps.DeleteFunc(p.rolling, func(k key, _ bool) bool { return k.owner() == w.Name })
	}
}

func (p pacing) followWorkload(v version) {
	before := p.latest[v.key]
	p.latest[v.key] = v.object
	switch {
	case isRolledOut(v.object):
		delete(p.rolling, v.key)
	case isRolledOut(before) && !sameTemplate(before, v.object) && !p.exempt.Has(v.owner()):
		p.rolling[v.key] = v.resource == deployments && imageOf(before) == imageOf(v.object)
	}
}

func (p pacing) ownersByCause() map[string]sets.Set[string] {
	owners := map[string]sets.Set[string]{"the build": {}, "the license": {}}
	for workload, mayBeLicense := range p.rolling {
		cause := "the build"
		if mayBeLicense && p.latest[workload].GetLabels()[causeLabel] != "" {
			cause = "the license"
		}
		owners[cause].Insert(workload.owner())
	}
	return owners
}
