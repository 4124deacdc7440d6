package modeltest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
)

// awaitGoal asserts that every owner gets Ready with all that it should have, and that the operator goes quiet.
func (w *world) awaitGoal() {
	goal := func() error { return errors.Join(w.allAreReady(), w.noAccountIsLeftBehind(), w.nothingIsLeftBehind()) }
	w.await(goal)
	w.machine.writesLeft.Store(0)
	w.rest()
	w.await(goal)
	w.manager.Converges(w.t, goal)
}

func (w *world) allAreReady() error {
	for _, o := range w.owners {
		err := errors.Join(w.says(o, apply.ReasonReady), w.hasItsDependents(o), w.hasBeenActedOn(o))
		if err != nil {
			return fmt.Errorf("%s: %w", o.name, err)
		}
	}
	return nil
}

// says checks the reason of an owner's Ready condition, for the Widget as its user last wrote it.
func (w *world) says(o *owner, reason string) error {
	widget := live[*testv1.Widget](w.history, key{widgets, o.name})
	if widget == nil || revisionOf(widget) < revisionOf(o.stored) {
		return errors.New("the history lags the Widget")
	}
	ready := meta.FindStatusCondition(widget.Status.Conditions, apply.ConditionReady)
	if ready == nil || ready.Reason != reason || ready.ObservedGeneration != widget.Generation {
		return fmt.Errorf("generation %d says %s, want %s", widget.Generation, describeReady(widget), reason)
	}
	return nil
}

// hasItsDependents checks that the running build has been rolled out to an owner, which holds no place any more.
func (w *world) hasItsDependents(o *owner) error {
	var (
		config      = key{configMaps, o.name + "-config"}
		credentials = key{secrets, o.name + "-credentials"}
		db          = key{statefulSets, o.name + "-db"}
		web         = key{deployments, o.name + "-web"}
		data        = key{claims, "data-" + o.name + "-db-0"}
	)
	for _, k := range []key{
		config, credentials, db, web, data, {secrets, o.name + "-key"}, {claims, o.name + "-uploads"},
	} {
		if obj := live[client.Object](w.history, k); obj == nil || obj.GetDeletionTimestamp() != nil {
			return fmt.Errorf("%s is missing", k)
		}
	}
	b, size := w.build, gibibytes(o.size+w.build.headroom)
	return errors.Join(
		has(w, config, o.text+" "+o.settings, func(c *corev1.ConfigMap) string { return c.Data["text"] }),
		has(w, credentials, b.secretType, func(s *corev1.Secret) corev1.SecretType { return s.Type }),
		has(w, credentials, true, func(s *corev1.Secret) bool {
			want := b.credentials(string(s.Data["password"]))
			return maps.EqualFunc(s.Data, want, func(got []byte, want string) bool { return string(got) == want })
		}),
		w.hasMigrated(o),
		has(w, db, size.String(), func(s *appsv1.StatefulSet) string {
			return s.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String()
		}),
		has(w, data, size.String(), func(c *corev1.PersistentVolumeClaim) string {
			return c.Status.Capacity.Storage().String()
		}),
		w.runs(db, b.db, credentials),
		w.runs(web, b.web, config, key{secrets, license}),
		w.hasDashboard(o),
	)
}

// has checks one property of an object.
func has[T client.Object, V comparable](w *world, k key, want V, property func(T) V) error {
	obj, exists := live[client.Object](w.history, k).(T)
	if !exists {
		return fmt.Errorf("%s is missing", k)
	}
	if got := property(obj); got != want {
		return fmt.Errorf("%s has %v, want %v", k, got, want)
	}
	return nil
}

// hasMigrated checks the last migration that ran. Its Job may have made way for another that never started.
func (w *world) hasMigrated(o *owner) error {
	versions := w.history.of(key{jobs, o.name + "-migrate"})
	if len(versions) == 0 {
		return errors.New("no migration has run")
	}
	last := versions[len(versions)-1]
	if imageOf(last.object) != w.build.migration || last.object.(*batchv1.Job).Status.Succeeded == 0 {
		return fmt.Errorf("the last migration is %s, want a success of %s", describe(last), w.build.migration)
	}
	return nil
}

func (w *world) hasDashboard(o *owner) error {
	exists := live[client.Object](w.history, key{configMaps, o.name + "-dashboard"}) != nil
	if exists != w.build.dashboard {
		return fmt.Errorf("the dashboard exists: %t", exists)
	}
	return nil
}

// runs checks that a workload has rolled out, and that its inputs hold the data that its pods were started with.
func (w *world) runs(workload key, image string, inputs ...key) error {
	err := errors.Join(
		has(w, workload, image, imageOf),
		has(w, workload, true, isRolledOut),
		has(w, workload, "", func(obj client.Object) string { return obj.GetLabels()[rolloutLabel] }),
	)
	if err != nil {
		return err
	}
	started := w.lastStart(workload)
	for _, input := range inputs {
		versions := w.history.of(input)
		later := slices.IndexFunc(versions, func(v version) bool { return v.revision > started })
		if later > 0 && dataOf(versions[later-1]) != dataOf(versions[len(versions)-1]) {
			return fmt.Errorf("%s has changed since %s last restarted, at revision %d", input, workload, started)
		}
	}
	return nil
}

// lastStart returns the revision at which a workload was created, or last got a new template.
func (w *world) lastStart(workload key) (revision int64) {
	var before client.Object
	for _, v := range w.history.of(workload) {
		if before == nil || before.GetUID() != v.object.GetUID() || !sameTemplate(before, v.object) {
			revision = v.revision
		}
		before = v.object
	}
	return revision
}

func dataOf(input version) string {
	if s, ok := input.object.(*corev1.Secret); ok {
		return fmt.Sprint(s.Data)
	}
	return fmt.Sprint(input.object.(*corev1.ConfigMap).Data)
}

func (w *world) hasBeenActedOn(o *owner) error {
	if want := (account{o.stored.UID, w.build.grants}); w.outside.snapshot()[o.text] != want {
		return fmt.Errorf("the account %s is not %v", o.text, want)
	}
	pod := key{pods, o.name + "-db-0"}
	return errors.Join(
		has(w, pod, "primary", func(pod *corev1.Pod) string { return pod.Labels["role"] }),
		has(w, pod, false, func(pod *corev1.Pod) bool { return w.outside.isCorrupt(pod.UID) }),
	)
}

// noAccountIsLeftBehind allows for the accounts of a Widget that was deleted with --cascade=orphan.
func (w *world) noAccountIsLeftBehind() error {
	for name, account := range w.outside.snapshot() {
		isWanted := slices.ContainsFunc(w.owners, func(o *owner) bool { return o.text == name })
		if !isWanted && name != strangersAccount && !w.orphaning.Has(account.owner) {
			return fmt.Errorf("the account %s is left behind", name)
		}
	}
	return nil
}

// nothingIsLeftBehind looks for delete hooks, and for the Secrets that carry a value over a recreation.
func (w *world) nothingIsLeftBehind() error {
	for _, job := range w.history.existing(jobs) {
		if !strings.HasSuffix(job.GetName(), "-migrate") {
			return fmt.Errorf("the Job %s is left behind", job.GetName())
		}
	}
	for _, secret := range w.history.existing(secrets) {
		if secret.GetAnnotations()[carryOverAnnotation] != "" {
			return fmt.Errorf("the Secret %s is left behind", secret.GetName())
		}
	}
	return nil
}
