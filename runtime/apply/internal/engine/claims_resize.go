package engine

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/claims"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/conflict"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// resize patches the claims if the server would accept every patch, and returns an outcome for each that it sent.
func (s claimSizer) resize(ctx context.Context, resized []*claims.Claim) (outcomes []*report.Outcome, err error) {
	if len(resized) == 0 || s.steps.halted.Load() {
		return nil, nil
	}
	if err := s.prove(ctx, resized); err != nil {
		return nil, err
	}
	if err := s.steps.confirmOwner(ctx, time.Now()); err != nil {
		return nil, err
	}
	for _, claim := range resized {
		outcome, err := s.resizeOne(ctx, claim)
		if err != nil {
			s.steps.noteFailure(err)
			return outcomes, claim.Refused(err)
		}
		if outcome != nil {
			outcomes = append(outcomes, outcome)
		}
	}
	return outcomes, nil
}

// resizeOne patches a claim, and decides afresh if another writer has changed it since it was read.
// It returns no outcome if the claim turns out to need no patch.
func (s claimSizer) resizeOne(ctx context.Context, claim *claims.Claim) (outcome *report.Outcome, err error) {
	dependents := s.steps.engine.target
	of, err := dependents.Served(ctx, claim.Live.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	id, manager := object.IDOf(claim.Live), s.steps.memory.Set.Manager.Name
	send := func() error {
		if claim == nil || !claim.NeedsResize() {
			return nil
		}
		answer, err := s.steps.executor.Patch(ctx, of, claim.Live, claim.Patch(manager))
		if err == nil {
			outcome = &report.Outcome{ID: id, Action: report.Updated, Changes: drift.Diff(claim.Live, answer)}
		}
		return err
	}
	isStale := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }
	refetch := func() error {
		live, err := dependents.Fetch(ctx, of, id.NamespacedName())
		if err == nil {
			claim, err = claim.WithLive(live, manager)
		}
		return err
	}
	err = conflict.Retry(attempts, send, isStale, refetch)
	return outcome, err
}

// prove returns nil if the server would accept the patches of all these claims together.
func (s claimSizer) prove(ctx context.Context, resized []*claims.Claim) error {
	if len(resized) == 0 {
		return nil
	}
	of, err := s.steps.engine.target.Served(ctx, resized[0].Live.GroupVersionKind())
	if err != nil {
		return err
	}
	dryRuns, manager := s.steps.engine.target.DryRun(), s.steps.memory.Set.Manager.Name
	for _, claim := range resized {
		unlocked := claim.Live.DeepCopy()
		unlocked.SetResourceVersion("") // A watch that lags must not fail a question.
		if _, err := dryRuns.Patch(ctx, of, unlocked, claim.Patch(manager)); err != nil {
			return claim.Refused(err)
		}
	}
	if !claims.NeedQuotaCheck(resized) {
		return nil
	}
	quotas, err := s.steps.engine.listCore(ctx, "ResourceQuota", resized[0].Namespace, &metav1.LabelSelector{})
	if err != nil {
		return fmt.Errorf("the quotas for its claims cannot be listed: %w", err)
	}
	for _, found := range quotas {
		var quota corev1.ResourceQuota
		if err := convert.Into(found, &quota); err != nil {
			return err
		}
		if err := claims.CheckQuota(&quota, resized); err != nil {
			return err
		}
	}
	return nil
}
