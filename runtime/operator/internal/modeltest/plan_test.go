package modeltest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/report"
)

const carryOverAnnotation = "reconciler-gen.dev/carry-over"

// A planner is a controller, as the command plan uses it.
type planner interface {
	Plan(ctx context.Context, in cluster.Cluster, namespaces ...string) (report.Report, error)
}

// An effect is something that a plan announces, and that a run does.
type effect struct {
	key
	// restart says that the workload's pods restart. Otherwise the object is written.
	restart bool
}

func (e effect) String() string {
	if e.restart {
		return "restart " + e.key.String()
	}
	return "write " + e.key.String()
}

// deploy stops the operator wherever it is, plans a build, and runs it. The run must do nothing that the plan
// lacks. It must do all that the plan has, except where a bad build or a queue that cannot move stops it.
func (w *world) deploy(b build) {
	w.t.Logf("The build %+v is deployed.", b)
	w.stop()
	w.build = b
	plan, start := w.plan(), w.history.currentRevision(w.t)
	planned := w.withoutDeletedOwners(effectsOf(plan))
	w.machine.forgetWrites()
	w.start()

	if b.isBad() {
		w.manager.Resync(w.t)
	} else {
		w.await(func() error { return w.carriesOut(planned, start) })
	}
	w.rest()
	unplanned := w.effectsSince(start).Difference(planned).UnsortedList()
	if len(unplanned) > 0 {
		w.t.Fatalf("the run since revision %d did %v, which is not in the plan:\n%s", start, unplanned, plan)
	}
}

func (w *world) plan() report.Report {
	target, err := cluster.New(w.cluster.Config, func(options *cluster.Options) {
		options.Scheme, options.MapperProvider = w.cluster.Client.Scheme(), w.sharedMapper
	})
	must(w.t, err)
	before := w.outside.snapshot()
	plan, err := w.controller(&process{machine: &w.machine}).(planner).Plan(w.t.Context(), target, w.namespace)
	must(w.t, err)
	if !maps.Equal(before, w.outside.snapshot()) {
		w.t.Error("the plan has written to the outside system")
	}
	return plan
}

// accountStep matches what a plan says of a step of the Sync.
var accountStep = regexp.MustCompile(`^(?:create|update|delete) "(.*)" \(account of `)

// effectsOf leaves out the actions on pods. A plan has the steps that are due now, and a rollout may replace their
// pod first.
func effectsOf(plan report.Report) sets.Set[effect] {
	writes := []apply.Action{apply.Created, apply.Updated, apply.Recreated, apply.Deleted, apply.Released}
	effects := sets.New[effect]()
	for _, owner := range plan.Owners {
		for _, step := range owner.Actions {
			if match := accountStep.FindStringSubmatch(step); match != nil {
				effects.Insert(effect{key: key{accounts, match[1]}})
			}
		}
		for _, object := range owner.Objects {
			k := key{strings.ToLower(object.Kind) + "s", object.Name}
			if slices.Contains(writes, object.Action) {
				effects.Insert(effect{key: k})
			}
			if object.RestartsPods && k.isWorkload() {
				effects.Insert(effect{key: k, restart: true})
			}
		}
	}
	return effects
}

// effectsSince returns what has been done to dependents and accounts since a build started at the revision.
func (w *world) effectsSince(start int64) sets.Set[effect] {
	effects := sets.New[effect]()
	for k := range w.machine.writtenSoFar() {
		if k.resource != widgets && k.resource != pods && !w.carriesOver(k) {
			effects.Insert(effect{key: k})
		}
		if k.isWorkload() && w.restartedSince(k, start) {
			effects.Insert(effect{key: k, restart: true})
		}
	}
	return w.withoutDeletedOwners(effects)
}

// withoutDeletedOwners leaves out each teardown, since a plan says only that the dependents go with their owner.
func (w *world) withoutDeletedOwners(effects sets.Set[effect]) sets.Set[effect] {
	maps.DeleteFunc(effects, func(e effect, _ sets.Empty) bool {
		return slices.ContainsFunc(w.owners, func(o *owner) bool { return o.deleted && o.name == e.owner() })
	})
	return effects
}

// carriesOver reports whether an object exists only during the recreation of another, as which a plan shows it.
func (w *world) carriesOver(k key) bool {
	versions := w.history.of(k)
	return len(versions) > 0 && versions[0].object.GetAnnotations()[carryOverAnnotation] != ""
}

// restartedSince reports whether a workload has got a new template while it had pods.
func (w *world) restartedSince(workload key, start int64) bool {
	var before client.Object
	for _, v := range w.history.of(workload) {
		if v.revision > start && before != nil && !sameTemplate(before, v.object) {
			return true
		}
		keepsItsPods := slices.Contains(v.object.GetFinalizers(), metav1.FinalizerOrphanDependents)
		before = v.object
		if v.removed && (!keepsItsPods || w.podWentWithOwner(workload, v.revision)) {
			before = nil
		}
	}
	return false
}

// podWentWithOwner reports whether the recreation that removed a StatefulSet at the revision was abandoned:
// its owner and its pod both went before there was a successor.
func (w *world) podWentWithOwner(workload key, removed int64) bool {
	succeeded := int64(math.MaxInt64)
	for _, v := range w.history.of(workload) {
		if v.revision > removed {
			succeeded = min(succeeded, v.revision)
		}
	}
	wentMeanwhile := func(v version) bool { return v.removed && removed < v.revision && v.revision < succeeded }
	return slices.ContainsFunc(w.history.of(key{widgets, workload.owner()}), wentMeanwhile) &&
		slices.ContainsFunc(w.history.of(key{pods, workload.name + "-0"}), wentMeanwhile)
}

// carriesOut checks that a good build has reached each owner that it can reach, with all the planned effects.
func (w *world) carriesOut(planned sets.Set[effect], start int64) error {
	missing := planned.Difference(w.effectsSince(start))
	for _, o := range w.owners {
		if o.isServed() && w.queueIsStuck() && w.says(o, apply.ReasonRolloutQueued) == nil {
			continue
		}
		var err error
		if o.isServed() {
			err = w.hasItsDependents(o)
		}
		for e := range missing {
			if e.owner() == o.name {
				err = errors.Join(err, fmt.Errorf("the run does not %s, as the plan said", e))
			}
		}
		if err != nil {
			return fmt.Errorf("%s, since revision %d: %w", o.name, start, err)
		}
	}
	return nil
}

// queueIsStuck reports whether all places are held by owners that got a bad build, and cannot get the good build.
func (w *world) queueIsStuck() bool {
	var stuck int
	for _, o := range w.owners {
		isBad := func(k key) bool { return has(w, k, badImage, imageOf) == nil }
		gotBadBuild := isBad(key{statefulSets, o.name + "-db"}) || isBad(key{deployments, o.name + "-web"})
		if gotBadBuild && !o.isServed() && !o.deleted {
			stuck++
		}
	}
	return stuck >= w.limit
}
