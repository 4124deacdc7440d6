package engine

import (
	"context"
	"fmt"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
)

// readClaims puts those of the live StatefulSet in the history. It finds them by name: the
// replicas' own, and after them those that were kept at a scale-down.
func (e *execution) readClaims(ctx context.Context) error {
	history, live := &e.object.History, e.object.Live
	history.Claims, history.ClaimsRead = nil, true
	e.claimsTracked = e.engine.inputs(ctx).Watched()
	for _, template := range decide.ClaimTemplates(live) {
		for name, inUse := range decide.ClaimNames(live, template) {
			found, err := e.engine.findInput(ctx, object.ID{Kind: object.Claim.Kind, Namespace: live.GetNamespace(), Name: name})
			if err != nil {
				return fmt.Errorf("read its claims: %w", err)
			}
			claim, err := decodeInput(found)
			if err != nil {
				return fmt.Errorf("read its claims: %w", err)
			}
			if claim != nil {
				history.Claims = append(history.Claims, decide.Claim{Live: claim, Template: template, InUse: inUse})
			} else if !inUse {
				break
			}
		}
	}
	return nil
}

// grow expands claims through executor, and returns an outcome for each.
func (e *execution) grow(ctx context.Context, executor target.Executor, growths []decide.Growth) (outcomes []*report.Outcome, err error) {
	for _, growth := range growths {
		claims, err := e.engine.target.Served(ctx, growth.Claim.GroupVersionKind())
		if err != nil {
			return outcomes, err
		}
		grown, err := executor.Patch(ctx, claims, growth.Claim, growth.Patch)
		if err != nil {
			return outcomes, err
		}
		outcomes = append(outcomes, &report.Outcome{ID: object.IDOf(grown), Action: report.Updated, Changes: drift.Diff(growth.Claim, grown)})
	}
	return outcomes, nil
}
