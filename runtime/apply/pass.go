package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/live"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/write"
)

// A pass is one call of Apply, Plan or Delete.
type pass struct {
	*Applier
	writer *write.Writer // a dry run in a Plan
	memory *live.Memory
	set    member.Set
	owner  client.Object
	ledger ledger
	// predecessors are the set under the earlier names of its manager.
	predecessors []member.Set

	items     []*item      // the desired objects, in order
	leftovers []*item      // members that are no longer desired
	named     map[ID]*item // both of them
	spent     []Outcome
	// newOutlines says that an item was not in the last pass as it is now.
	newOutlines bool
}

// run does work in a new pass, and reports on it.
func (a *Applier) run(ctx context.Context, owner client.Object, work func(*pass) error) (Result, error) {
	start := time.Now()
	p, err := a.begin(owner)
	if err != nil {
		return Result{Err: err}, err
	}
	defer p.memory.Close()

	result := p.result(work(p))
	p.explain(ctx, result, time.Since(start))
	return result, result.Err
}

// begin opens the memory of the owner's set, which the caller must close.
func (a *Applier) begin(owner client.Object) (*pass, error) {
	identity, err := a.identify(owner)
	if err != nil {
		return nil, permanent{err}
	}
	set := member.NewSet(a.manager, a.setName, identity)
	return &pass{Applier: a, writer: a.writer, memory: a.view.Open(set), set: set, owner: owner}, nil
}

func (a *Applier) identify(owner client.Object) (member.Owner, error) {
	if isNil(owner) {
		return member.Owner{}, errors.New("the owner is nil")
	}
	kind, err := a.kindOf(owner)
	if err != nil {
		return member.Owner{}, err
	}
	id := object.ID{Group: kind.Group, Kind: kind.Kind, Namespace: owner.GetNamespace(), Name: owner.GetName()}
	if owner.GetUID() == "" || owner.GetResourceVersion() == "" {
		return member.Owner{}, fmt.Errorf("the owner %s has no UID or resourceVersion: read it from the cluster", id)
	}
	return member.Owner{ID: id, APIVersion: kind.GroupVersion().String(), UID: owner.GetUID()}, nil
}

// checkReconcile catches two mistakes that would otherwise fail silently.
func (p *pass) checkReconcile(ctx context.Context) error {
	id := controller.ReconcileIDFromContext(ctx)
	switch {
	case id == "":
		return nil
	case !p.view.Wakes(p.set.Owner.GroupKind()):
		return permanent{fmt.Errorf("nothing would wake %s when its objects change: set reconcile.Options.Dependents of its loop to this applier", p.set.Owner)}
	case id == p.memory.Reconcile:
		return permanent{errors.New("one reconcile called Apply twice on one set, and the second call would prune the first: make one call, or use Set")}
	}
	p.memory.Reconcile = id
	return nil
}

// apply is the pipeline: normalise, pair with live, write, prune.
func (p *pass) apply(ctx context.Context, objects []client.Object) error {
	if p.owner.GetDeletionTimestamp() != nil {
		return errOwnerGone
	}
	if err := p.readRecord(); err != nil {
		return err
	}
	if err := p.normalise(ctx, objects); err != nil {
		return err
	}
	if err := p.pair(ctx, false); err != nil {
		return err
	}
	if len(p.items) == 0 && len(p.leftovers) > 0 {
		return permanent{ErrEmptySet}
	}
	// Kinds are recorded first, so that no crash leaves an object that a later pass would not look for.
	if err := p.saveRecord(ctx); err != nil {
		return err
	}
	var struck error
	if written := p.writeWaves(ctx); written {
		struck = p.prune(ctx, false)
	}
	// Results are recorded before the objects that show them are let go.
	if err := p.saveRecord(ctx); err != nil {
		return join(struck, err)
	}
	p.retireHooks(ctx)
	return struck
}

// result gathers the outcomes, and joins their errors with the pass's own.
func (p *pass) result(err error) Result {
	result := Result{Generation: p.owner.GetGeneration(), Objects: make([]Outcome, 0, len(p.items)+len(p.leftovers)+len(p.spent))}
	for _, it := range append(slices.Clip(p.items), p.leftovers...) {
		result.Objects = append(result.Objects, it.Outcome)
	}
	result.Objects = append(result.Objects, p.spent...)

	var errs []error
	for _, outcome := range result.Objects {
		if outcome.Err != nil {
			errs = append(errs, &ObjectError{Object: outcome.ID, Err: outcome.Err})
		}
	}
	result.Err = join(append(errs, err)...)
	return result
}
