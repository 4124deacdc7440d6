package operator

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
)

// Inspect is for package verify. Programs have no use for it.
func Inspect(controller Controller) (binding.Inspection, error) {
	c := controller.core()
	if c.err != nil {
		return binding.Inspection{}, c.wrap(c.err)
	}
	return binding.Inspection{
		Declaration: c.Declaration,
		Funcs:       c.handler,
		Condition:   cmp.Or(c.options.Condition, apply.ConditionReady),
		NewApplier: func(target cluster.Cluster) (*apply.Applier, error) {
			applier, _, err := controller.in(nil).core().newApplier(target, pass.Declaration{})
			return applier, err
		},
		SetupIn: func(namespaces ...string) func(context.Context, manager.Manager) error {
			return controller.in(namespaces).Setup
		},
	}, nil
}

func (c *controller[S, T]) in(namespaces []string) Controller {
	limited := *c
	limited.shared.namespaces, limited.shared.options.Apply.Namespaces = namespaces, nil
	return &limited
}
