package decide

import (
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// hookRules are the points on which our hooks and Helm's differ.
type hookRules interface {
	// result returns the result of a hook's run, given the health of its object.
	result(hook object.ID, observed health.Report) health.Report
	// updatesKept reports whether a kept hook is updated in place for its next run.
	updatesKept(hook object.ID) bool
	// deletesKept reports whether a hook that is marked Keep still makes way for its next run.
	deletesKept(hook object.ID) bool
	// awaitsHealth reports whether a hook in the wave of next waits until the wave of previous is healthy.
	awaitsHealth(previous, next Rank) bool
	// sharesName reports whether another object of the set may have a hook's name, and take turns with it.
	sharesName() bool
}

func rulesOf(policy *object.Policy) hookRules {
	if policy.HookStyle == wellknown.HelmStyle {
		return helmRules{}
	}
	return ownRules{}
}

type ownRules struct{}

func (ownRules) result(_ object.ID, observed health.Report) health.Report { return observed }

// Any kind without a tier of its own may be one that runs.
func (ownRules) updatesKept(hook object.ID) bool { return tiers[hook.GroupKind()] != 0 }

func (ownRules) deletesKept(object.ID) bool { return false }

func (ownRules) awaitsHealth(_, _ Rank) bool { return true }

func (ownRules) sharesName() bool { return false }

type helmRules struct{}

// Helm waits only for Jobs and Pods.
func (helmRules) result(hook object.ID, observed health.Report) health.Report {
	if isJobOrPod(hook) {
		return observed
	}
	return health.Report{State: health.Healthy}
}

func (helmRules) updatesKept(hook object.ID) bool { return !isJobOrPod(hook) }

// In Helm, keep is only about an uninstall.
func (helmRules) deletesKept(hook object.ID) bool { return isJobOrPod(hook) }

// Helm does not wait for a release's workloads before its post hooks, for which they may themselves be waiting.
func (helmRules) awaitsHealth(previous, next Rank) bool {
	return !previous.In(object.Sync) || !next.In(object.PostSync)
}

// Helm creates each hook at its own event, whatever else has had its name.
func (helmRules) sharesName() bool { return true }

// MayStart reports whether an object with this rank and policy may start while the wave of previous has this hold.
func MayStart(hold Hold, previous, rank Rank, policy *object.Policy) bool {
	return hold == HoldNothing || hold == HoldNextWave && !rulesOf(policy).awaitsHealth(previous, rank)
}

// MayShareName reports whether two objects of one set can take turns under one name. That needs at least one of
// them to be a hook, and no phase in which both are due.
func MayShareName(a, b *object.Policy) bool {
	allows := func(policy *object.Policy) bool { return policy.Hook == "" || rulesOf(policy).sharesName() }
	return allows(a) && allows(b) && (a.Hook != "" || b.Hook != "") && !a.Phases.Overlap(b.Phases)
}
