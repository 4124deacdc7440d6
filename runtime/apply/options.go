package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/engine"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
)

// Options configures an [Applier].
type Options struct {
	// FieldManager names the applier in the cluster: in managedFields, and in its
	// labels and finalizer. It is required, and must not change between releases
	// unless the old name goes into PreviousManagers.
	FieldManager string
	// Namespaces are the only ones that the applier watches and writes to. The default is all.
	Namespaces []string
	// PreviousManagers are field managers whose fields become ours, so that those
	// which we do not set are removed. Use it to move an existing operator over.
	PreviousManagers []string
	// WatchStatus lists kinds whose every status change wakes the owner. For other
	// kinds, only a change of health does.
	WatchStatus []schema.GroupKind
	// Updaters replace server-side apply as the way to update objects of a kind.
	Updaters map[schema.GroupKind]Updater
	// Health replaces the rule that says when objects of a kind are ready.
	Health map[schema.GroupKind]HealthFunc
	// DeleteHooks returns the [PreDelete] and [PostDelete] hooks of a terminating owner. Other
	// objects are passed over, so it may return the whole default set. It is called in each pass
	// of a teardown, and the owner stays until it has answered and the hooks have succeeded.
	DeleteHooks func(ctx context.Context, owner client.Object) ([]client.Object, error)
	// MaxRollouts bounds how many owners at once have pods restarting for a cause other than
	// their own spec, such as a new build of the operator. An owner keeps its place until
	// those pods are healthy, so a bad release stops by itself. The limit counts for each
	// cause. Left at 0 it is the default: no limit for an Applier of your own, and 10 for a
	// declared controller. A number, or [UnlimitedRollouts], means the same in both.
	MaxRollouts int
}

// UnlimitedRollouts is the value of Options.MaxRollouts that turns pacing off.
const UnlimitedRollouts = -1

// An Updater brings an existing object up to desired, or returns false to leave
// that to the applier. It is called when desired has changed, and not for drift.
// Both arguments are copies, typed if the object was given to Apply as a Go struct.
type Updater func(ctx context.Context, live, desired client.Object) (handled bool, err error)

// A HealthFunc takes a copy of a live object, and returns its Health and a message that
// says why. It should be quick and send no request, since the object's set waits for it.
type HealthFunc func(live *unstructured.Unstructured) (state Health, message string)

// config checks the options, and returns a copy of them.
func (o Options) config() (config engine.Config, err error) {
	if o.FieldManager == "" {
		return config, errors.New("set Options.FieldManager to the name of your operator")
	}
	if config.Manager, err = ownership.NewManager(o.FieldManager); err != nil {
		return config, err
	}
	for _, name := range o.PreviousManagers {
		previous, err := ownership.NewManager(name)
		if err != nil {
			return config, fmt.Errorf("in Options.PreviousManagers: %w", err)
		}
		config.Previous = append(config.Previous, previous)
	}
	for _, namespace := range o.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return config, fmt.Errorf(
				"%q in Options.Namespaces is not the name of a namespace; leave the list empty for all", namespace)
		}
	}
	if o.MaxRollouts < UnlimitedRollouts {
		return config, fmt.Errorf("the limit Options.MaxRollouts is %d; use UnlimitedRollouts for none", o.MaxRollouts)
	}
	config.DeleteHooks, config.Pacing.Limit = o.DeleteHooks, max(0, o.MaxRollouts)
	config.Namespaces, config.WatchStatus = sets.List(sets.New(o.Namespaces...)), slices.Clone(o.WatchStatus)
	config.Updaters, config.Health = map[schema.GroupKind]engine.Updater{}, health.Rules{}
	for kind, update := range o.Updaters {
		if update != nil {
			config.Updaters[kind] = engine.Updater(update)
		}
	}
	for kind, judge := range o.Health {
		if judge != nil {
			config.Health[kind] = func(live *unstructured.Unstructured) (health.State, string) {
				state, message := judge(live)
				return health.State(state), message
			}
		}
	}
	return config, nil
}
