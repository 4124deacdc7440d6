package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// An owner waits for a delete hook that has failed, unless the hook's namespace is being deleted: the hook can then
// never run, and waiting would hold up that namespace for good. What a skipped PreDelete hook might have saved is
// left in the cluster.

// cannotEverRun reports whether a namespace that is being deleted has stopped the delete hooks. failed are the hooks
// that have failed. There are none if the pass failed as a whole.
func (p *Pass) cannotEverRun(ctx context.Context, failed []*item) bool {
	if len(failed) > 0 {
		return !slices.ContainsFunc(failed, func(hook *item) bool {
			namespace := cmp.Or(hook.entry.ID.Namespace, p.owner.GetNamespace())
			refused := apierrors.HasStatusCause(hook.failure, corev1.NamespaceTerminatingCause)
			return !refused && !p.namespaceTerminates(ctx, namespace)
		})
	}
	if len(p.members.desired) > 0 { // The hooks are known, so the next try will tell whether they can run.
		return false
	}
	// The hooks' inputs may have gone with the owner's namespace. But the hooks may run in another, beside the data.
	if !p.namespaceTerminates(ctx, p.owner.GetNamespace()) {
		return false
	}
	p.members = members{}
	good, _ := p.observeForTeardown(ctx) // The hooks' own error is reported, and is tried again.
	return good && len(p.unsavedMembers(ctx)) == 0
}

func (p *Pass) namespaceTerminates(ctx context.Context, namespace string) bool {
	return namespace != "" && p.engine.owners.NamespaceTerminates(ctx, namespace)
}

// skipDeleteHooks says that the hooks are skipped, and returns their stage for the record.
func (p *Pass) skipDeleteHooks(ctx context.Context, failed []*item) record.Stage {
	// A namespace that is being deleted takes no Events either, so the log may be all that is said.
	log.FromContext(ctx).Info("Skipping the delete hooks, since their namespace is being deleted")
	p.effects.warn("HooksSkipped", "the delete hooks are skipped, since their namespace is being deleted")
	p.members, p.observed = members{}, time.Time{}
	if len(failed) > 0 && failed[0].rank.In(object.PostDelete) {
		return record.Done
	}
	return record.Missed
}

// unsavedMembers returns the members that might be lost for want of a PreDelete hook: those that hold data or are in
// a namespace, unless that namespace is being deleted anyway.
func (p *Pass) unsavedMembers(ctx context.Context) sets.Set[object.ID] {
	unsaved, terminates := sets.New[object.ID](), map[string]bool{}
	for _, it := range p.members.candidates {
		namespace := it.entry.ID.Namespace
		if _, asked := terminates[namespace]; !asked {
			terminates[namespace] = p.namespaceTerminates(ctx, namespace)
		}
		mayHoldData := namespace != "" && it.entry.Policy.Hook == "" || object.HoldsData(it.work.live)
		if mayHoldData && !terminates[namespace] {
			unsaved.Insert(it.entry.ID)
		}
	}
	return unsaved
}

// waitsForHooks says why an owner waits. The error is terminal only if each of the failed hooks has an object, whose
// deletion wakes the owner. Otherwise nothing but another try would find that the hooks' namespace is being deleted.
func waitsForHooks(failed []*item) error {
	err := fmt.Errorf("the owner waits for its delete hooks; to skip them, set its annotation %s to true",
		wellknown.SkipDeleteHooksAnnotation)
	needsRetry := func(hook *item) bool { return !hook.exists() || !terminal.Is(hook.failure) }
	if len(failed) == 0 || slices.ContainsFunc(failed, needsRetry) {
		return err
	}
	return terminal.Mark(err)
}
