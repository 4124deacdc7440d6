package engine

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/claims"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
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
		answer, err := s.patch(ctx, s.steps.executor, claim, claim.Live)
		switch {
		case apierrors.IsConflict(err) || apierrors.IsNotFound(err): // The change to the claim brings another pass.
		case err != nil:
			s.steps.noteFailure(err)
			return outcomes, claim.Refused(err)
		default:
			id, changes := object.IDOf(answer), drift.Diff(claim.Live, answer)
			outcomes = append(outcomes, &report.Outcome{ID: id, Action: report.Updated, Changes: changes})
		}
	}
	return outcomes, nil
}

// prove returns nil if the server would accept the patches of all these claims together.
func (s claimSizer) prove(ctx context.Context, resized []*claims.Claim) error {
	dryRuns := s.steps.engine.target.DryRun()
	for _, claim := range resized {
		unlocked := claim.Live.DeepCopy()
		unlocked.SetResourceVersion("") // A watch that lags must not fail a question.
		if _, err := s.patch(ctx, dryRuns, claim, unlocked); err != nil {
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

func (s claimSizer) patch(
	ctx context.Context, executor target.Executor, claim *claims.Claim, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	of, err := s.steps.engine.target.Served(ctx, live.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return executor.Patch(ctx, of, live, claim.Patch(s.steps.memory.Set.Manager.Name))
}
