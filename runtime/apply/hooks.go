package apply

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
)

// settleHook finds the run that a hook needs, and reports whether that has finished.
func (p *pass) settleHook(it *item, failure string) bool {
	if it.run.State == "" {
		it.run = p.dueRun(it, failure)
	}
	if !plan.Finished(it.run) {
		return false
	}
	it.Action = Unchanged
	return true
}

// dueRun returns the run that a hook needs. failure is set for a SyncFail hook alone.
func (p *pass) dueRun(hook *item, failure string) member.Run {
	occasions := []string{failure}
	if plan.Assists(hook.outline) {
		for _, other := range p.items {
			if other.Hook == hook.Hook && other.applied() && !plan.Assists(other.outline) {
				occasions = append(occasions, p.dueRun(other, failure).ID)
			}
		}
		slices.Sort(occasions)
	}
	return plan.DueRun(p.owner, plan.HookContent(hook.outline, occasions...), p.ledger.record.Hooks[hook.ID.Key()])
}

// runHook follows the item's run, and starts it if there is no sign that it has ever started.
func (p *pass) runHook(ctx context.Context, it *item) (err error) {
	last := p.memory.Last(it.ID).Open()
	started := it.run.State == member.Started || plan.Executes(last, it.run)
	if started && it.live == nil { // It may only have lost our label.
		if it.live, err = p.view.Fetch(ctx, it.resource, it.ID); err != nil {
			return err
		}
		if it.live != nil {
			return errMoved
		}
	}
	switch {
	case plan.Executes(it.live, it.run):
		if err := p.update(ctx, it); err != nil {
			return err
		}
	case started:
		var report health.Report
		if plan.Executes(last, it.run) {
			report = p.view.Health.Result(last)
		}
		it.Action, it.run = Unchanged, plan.Advance(it.run, report, true)
		return nil
	default:
		if err := p.startHook(ctx, it); err != nil || !plan.Executes(it.live, it.run) {
			return err
		}
	}
	it.run = plan.Advance(it.run, p.view.Health.Result(it.live), object.Terminating(it.live))
	return nil
}

// startHook creates the object before the run is recorded. The object is then the
// evidence, so a crash between the two neither loses the run nor repeats it.
func (p *pass) startHook(ctx context.Context, it *item) error {
	if it.live != nil && object.Terminating(it.live) {
		it.is(Waiting, "its earlier run has yet to go")
		p.observe(it, it.live)
		return nil
	}
	// A record that lags would run the hook twice.
	if err := p.confirmOwner(ctx); err != nil {
		return err
	}
	if it.live != nil {
		if err := plan.MayReplace(p.set, it.outline, it.live); err != nil {
			return err
		}
		if err := p.destroy(ctx, it, metav1.DeletePropagationBackground); err != nil || it.live != nil {
			return err
		}
	}
	return p.create(ctx, it, it.desired.WithDigest(it.run.ID))
}

// noteRun puts the item's run in the record and in its outcome.
func (p *pass) noteRun(it *item) {
	p.ledger.record.Hooks[it.ID.Key()] = it.run
	switch it.run.State {
	case member.Started:
		it.Health = Progressing
	case member.Succeeded:
		it.Health, it.Message = Healthy, ""
	case member.Failed:
		it.Health, it.Message = Failed, it.run.Reason
		if it.Hook != SyncFail { // There is a failure to report already.
			it.Err = permanent{fmt.Errorf("%w: %s; to run it again, set the owner's annotation %s to a new value", ErrHookFailed, it.run.Reason, RetryAnnotation)}
		}
	}
}

// firstFailure identifies the first failure among items that trying again would not mend, or returns "".
func firstFailure(items []*item) string {
	for _, it := range items {
		if it.Health == Failed || isTerminal(it.Err) {
			return object.Hash(it.ID.Key(), it.outline.Digest, it.run.ID)
		}
	}
	return ""
}

// writeSyncFail runs hooks for failure. With none, it only follows runs that are on record.
func (p *pass) writeSyncFail(ctx context.Context, hooks []*item, failure string) {
	if failure == "" {
		for _, it := range hooks {
			if last := p.ledger.record.Hooks[it.ID.Key()]; last.State != "" && it.placed() {
				it.run = last
			} else if it.Action != Skipped {
				it.is(Skipped, "nothing has failed")
			}
		}
	}
	p.writeInOrder(ctx, hooks, failure)
}

// retireHooks lets go of the objects of runs whose result is on record.
func (p *pass) retireHooks(ctx context.Context) {
	var retired []*item
	for _, it := range p.items {
		if !plan.Finished(it.run) || it.birth() == 0 || it.outline.TTL == nil && len(it.outline.Policy.HookDelete) == 0 {
			continue
		}
		if it.openLive(); !plan.Executes(it.live, it.run) || object.Terminating(it.live) {
			continue
		}
		if p.isSpent(it) || it.outline.TTL != nil && object.Map(it.live.Object, "spec")[plan.TTLField] == nil {
			other := *it
			other.Outcome = Outcome{ID: it.ID, Hook: it.Hook}
			retired = append(retired, &other)
		}
	}
	p.each(ctx, retired, p.retire)
	for _, it := range retired {
		if it.Action != "" {
			p.spent = append(p.spent, it.Outcome)
		}
	}
}

func (p *pass) isSpent(hook *item) bool {
	phaseSucceeded := !slices.ContainsFunc(p.items, func(it *item) bool { return it.rank.Phase == hook.rank.Phase && unready(it) })
	return plan.Spent(hook.outline, hook.run, phaseSucceeded) && plan.Spare(p.set, hook.live, false) == ""
}

func (p *pass) retire(ctx context.Context, it *item) error {
	switch {
	case !plan.Executes(it.live, it.run) || !p.set.Proves(it.live):
		return nil
	case !p.isSpent(it):
		_, err := p.writer.SetSpec(ctx, it.resource, it.live, map[string]any{plan.TTLField: it.outline.TTL})
		return err
	case p.writer.Dry() && it.live.GetResourceVersion() == "": // The plan has only imagined it.
		it.Action = Deleted
		return nil
	}
	err := p.destroy(ctx, it, metav1.DeletePropagationBackground)
	it.Health = "" // Nothing waits for it to go.
	return err
}
