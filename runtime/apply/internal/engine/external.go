package engine

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// ExternalOf returns what removes the owner's resources outside the cluster, or nil if it has none.
func (e *Engine) ExternalOf(owner client.Object) pass.External {
	if e.config.External == nil || !e.config.External.HasResources(owner) {
		return nil
	}
	return e.config.External
}

// Cascades reports whether what the terminating owner has made is to go with it: it was deleted
// as usual, and nobody has asked to skip its delete hooks. present is false if the owner is no longer there.
func (p *Pass) Cascades(ctx context.Context) (cascades, present bool, err error) {
	cascade, present, err := p.inventory.Cascade(ctx, p.engine.config.Previous)
	skip, _ := object.Switch(p.owner.GetAnnotations(), wellknown.SkipDeleteHooksAnnotation)
	return cascade == ownership.CascadeDelete && !skip, present, err
}
