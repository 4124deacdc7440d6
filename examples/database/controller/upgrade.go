package controller

import (
	"context"
	"fmt"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/valkey"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
)

// upgrade replaces outdated pods one at a time, while the others are in sync. The primary is last: it hands over
// to a replica first, as it also does before a scale-down removes it.
func upgrade(db *dbv1.Database, primary *instance, replicas instances) []operator.Action {
	behind := replicas.where(func(i *instance) bool { return !i.copies(primary) || !i.Linked || i.isTerminating() })
	outdated := replicas.find(func(i *instance) bool { return i.outdated })
	surplus := ordinal(primary.Name) >= db.Spec.Instances
	switch {
	case 1+len(replicas) < int(db.Spec.Instances):
		return []operator.Action{operator.Wait("Replicating", "a replica has no pod yet")}
	case len(behind) == 1 && behind[0].outdated:
		return replace(behind[0])
	case len(behind) > 0:
		message := fmt.Sprintf("%s is not in sync with %s%s", behind[0].Name, primary.Name, behind.faults())
		return []operator.Action{operator.Wait("Replicating", message)}
	case outdated != nil:
		return replace(outdated)
	case len(replicas) > 0 && (surplus || primary.outdated && db.Spec.Instances > 1):
		handOver := func(ctx context.Context) error { return primary.server.HandOver(ctx, replicas[0].server) }
		return []operator.Action{do("hand over from "+primary.Name+" to "+replicas[0].Name, handOver)}
	case primary.outdated:
		return replace(primary)
	}
	return nil
}

func replace(i *instance) []operator.Action {
	return []operator.Action{operator.Delete(i.Pod), operator.Wait("Upgrading", i.Name+" is being replaced")}
}

// replaceBroken deletes the outdated pods that could never take their turn: a bad build
// or configuration has crashed them, or they have the password from before a change.
func replaceBroken(all instances) (steps []operator.Action) {
	for _, i := range all {
		if i.outdated && (i.err != nil && !isReady(i.Pod) || valkey.IsRefusal(i.err)) {
			steps = append(steps, operator.Delete(i.Pod))
		}
	}
	return steps
}
