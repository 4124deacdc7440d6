package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/generated/dbv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
)

// DatabaseActions keeps one instance the primary, and replaces outdated pods. Each step follows from what the
// servers say now, so an operator that dies between two steps carries on when it starts again.
func (Renderer) DatabaseActions(
	ctx context.Context, db *dbv1.Database, read dbv1ctrl.DatabaseReader,
) ([]operator.Action, error) {
	all, err := observe(ctx, db, read)
	if err != nil {
		return nil, err
	}
	if busy := all.find(func(i *instance) bool { return i.HandingOver }); busy != nil {
		return []operator.Action{do("end the handover of "+busy.Name, busy.server.EndHandover)}, nil
	}
	primary, obstacle := elect(db, all)
	if primary == nil {
		return append(replaceBroken(all), operator.Wait("NoPrimary", obstacle)), nil
	}
	db.Status.Primary, db.Status.Image = primary.Name, primary.Spec.Containers[0].Image
	replicas := all.where(func(i *instance) bool { return i != primary })
	if steps := install(primary, replicas); len(steps) > 0 {
		return steps, nil
	}
	return append(replaceBroken(all), upgrade(db, primary, replicas)...), nil
}

// elect returns the instance that is or should become the primary, or else why there is none.
func elect(db *dbv1.Database, all instances) (primary *instance, obstacle string) {
	answering := all.where(func(i *instance) bool { return i.err == nil })
	lastName := cmp.Or(db.Status.Primary, db.Name+"-0")
	last := answering.find(func(i *instance) bool { return i.Name == lastName })
	// A server's word that it is a primary counts if clients reach it, if it was promoted last, or if it was
	// handed over to. Otherwise it has been replaced, and lacks the writes since then.
	serving := answering.find(func(i *instance) bool { return i.IsPrimary && i.isLabelled() })
	chosen := answering.find(func(i *instance) bool {
		return i.IsPrimary && (db.Status.Primary == "" || last != nil && (i == last || last.copies(i)))
	})
	switch {
	case serving != nil || chosen != nil:
		return cmp.Or(serving, chosen), ""
	case answering.find(func(i *instance) bool { return i.Linked }) != nil:
		return nil, "the primary does not answer the operator, but a replica still hears it"
	case len(answering) == 0 || 2*len(answering) < int(db.Spec.Instances):
		return nil, fmt.Sprintf("only %d of %d instances answer%s", len(answering), db.Spec.Instances, all.faults())
	}
	if best := slices.MaxFunc(answering, byOffset); best.Offset > 0 {
		return best, ""
	}
	return last, "no replica has been in sync since it started, so only " + lastName + " surely has all the data"
}

func byOffset(a, b *instance) int { return cmp.Compare(a.Offset, b.Offset) }

// install returns the steps that are left until primary takes the clients' writes, and the replicas copy it.
func install(primary *instance, replicas instances) (steps []operator.Action) {
	if !primary.IsPrimary {
		steps = append(steps, do("promote "+primary.Name, primary.server.Promote))
	}
	for _, replica := range replicas.where((*instance).isLabelled) {
		steps = append(steps, operator.Patch(replica.Pod, func(pod *corev1.Pod) { delete(pod.Labels, primaryLabel) }))
	}
	if !primary.isLabelled() {
		steps = append(steps, operator.Patch(primary.Pod, func(pod *corev1.Pod) { pod.Labels[primaryLabel] = "true" }))
	}
	for _, replica := range replicas.where(func(i *instance) bool { return i.err == nil && !i.copies(primary) }) {
		follow := func(ctx context.Context) error { return replica.server.Follow(ctx, primary.server) }
		steps = append(steps, do("have "+replica.Name+" follow "+primary.Name, follow))
	}
	return steps
}

// do returns a step that needs nothing of the cluster.
func do(what string, step func(context.Context) error) operator.Action {
	return operator.Do(what, func(ctx context.Context, _ cluster.Cluster) error { return step(ctx) })
}
