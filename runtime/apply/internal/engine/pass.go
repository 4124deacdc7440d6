package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/inventory"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A Pass is one call of Apply, Plan or Delete.
type Pass struct {
	engine *Engine
	owner  client.Object
	// memory is checked out until End. Only End changes its Objects.
	memory    *tracker.Memory
	inventory inventory.Inventory
	members   members
	executor  target.Executor
	dryRun    bool
	began     time.Time
	// observed is when the members were read. It is zero until they all have been.
	observed time.Time
	// unfinished says that a teardown has more to do than its objects show.
	unfinished bool
	// idle is set if the pass has found nothing to do. repeated says that it took that from the last one.
	idle     *tracker.IdlePass
	repeated bool

	// Paused says that the pass has done nothing, at the owner's wish. Unclear is set if that wish was misspelt.
	Paused  bool
	Unclear error
	// Rollout is empty for a set that neither has a place nor needs one.
	Rollout Rollout
}

// Begin starts a pass over a set of owner, once no other is under way. The caller must call End.
func (e *Engine) Begin(ctx context.Context, owner client.Object, setName string, dryRun bool) (*Pass, error) {
	p := &Pass{engine: e, owner: owner, dryRun: dryRun, began: time.Now()}
	identity, err := e.identify(owner)
	if err != nil {
		return nil, terminal.Mark(err)
	}
	if !dryRun {
		if p.dryRun, err = e.onlyDryRuns(ctx, identity); err != nil {
			return nil, err
		}
	}
	if p.executor = e.target.Executor(); p.dryRun {
		p.executor = e.target.DryRun()
	}
	if p.memory, err = e.tracker.CheckOut(ctx, ownership.NewSet(e.config.Manager, setName, identity)); err != nil {
		return nil, err
	}
	options := inventory.Options{Set: &p.memory.Set, Owner: owner, Previous: e.config.Previous, Server: e.owners, DryRun: p.dryRun}
	if err := p.inventory.Open(options, p.memory.Inventory, p.began); err != nil {
		p.Warn(ctx, "ApplyFailed", err.Error())
		e.tracker.CheckIn(p.memory)
		return nil, err
	}
	return p, nil
}

// End leaves what the pass has learnt to the next one. A dry run leaves nothing.
func (p *Pass) End() {
	defer p.engine.tracker.CheckIn(p.memory)
	if p.dryRun {
		return
	}
	p.memory.Inventory, p.memory.Idle = p.inventory.Memory(), p.idle
	remembered := 0
	for _, items := range [][]*item{p.members.desired, p.members.candidates} {
		for _, it := range items {
			if it.seen != nil && !it.repeat {
				remembered++
			}
			if it.changed && it.seen != nil {
				p.memory.Objects[it.entry.ID] = it.seen
			}
		}
	}
	if !p.observed.IsZero() && remembered != len(p.memory.Objects) {
		maps.DeleteFunc(p.memory.Objects, func(id object.ID, _ *tracker.Observed) bool {
			return p.members.byID[id] == nil || p.members.byID[id].seen == nil
		})
	}
}

// Apply makes the cluster hold objects, and no other object of the set. It returns the
// errors that are not those of single objects.
func (p *Pass) Apply(ctx context.Context, objects []client.Object) (err error) {
	if p.owner.GetDeletionTimestamp() != nil {
		return inventory.ErrDeleted
	}
	if p.paused() {
		return nil
	}
	alone := true
	if !p.dryRun {
		alone, err = claimSet(ctx, &p.memory.Set)
		err = cmp.Or(checkCaller(ctx, p.engine.tracker, p.memory), err)
	}
	if err != nil {
		return err
	}
	given := desired.Take(objects)
	if p.repeated = p.engine.repeatsIdlePass(ctx, p.memory, p.owner, given); p.repeated {
		p.idle = p.memory.Idle
		return nil
	}
	if good, err := p.build(ctx, given); !good {
		return err
	}
	if good, err := p.observe(ctx, false); !good {
		return err
	}
	if len(p.members.candidates) > 0 && !slices.ContainsFunc(p.members.desired, func(it *item) bool { return decide.Sustains(it.entry) }) {
		return terminal.Mark(decide.ErrEmptySet)
	}
	hooks := runs{owner: p.owner, members: &p.members, record: &p.inventory.Record}
	if err := hooks.prepare(p.memory.Set, p.inventory.Erased); err != nil {
		return terminal.Mark(err)
	}
	p.inventory.Record.DeleteHooks = deleteHooksDue(&p.engine.config, p.memory.Set.Name, p.members.desired)
	if err = p.write(ctx, &hooks, alone); err == nil && alone && !p.dryRun {
		p.idle = p.asIdle(ctx, given)
	}
	return err
}

// write is the part of Apply that comes after every check.
func (p *Pass) write(ctx context.Context, hooks *runs, mayPrune bool) error {
	steps, stored := p.runner(ownerAlive), &p.inventory.Record
	pace, generation := &pacing{reloads: &reloads{steps}}, decide.SpecGeneration(p.memory.Set.Owner.ID, p.owner)
	defer func() { p.Rollout = pace.state }()
	if err := pace.begin(ctx, generation); err != nil {
		return err
	}
	// Kinds are recorded first, so that no crash leaves an object that a later pass would not look for.
	if err := p.save(ctx); err != nil {
		return err
	}
	var pruned error
	if written := (waves{pace, hooks}).write(ctx); written && mayPrune {
		if pruned = p.pruner(steps, ownership.CascadeDelete).prune(ctx); stored.Generation != 0 {
			stored.Generation = generation
		}
	}
	// Results are recorded before the objects that show them are let go.
	if err := terminal.Join(pace.end(ctx), p.save(ctx)); err != nil {
		return terminal.Join(pruned, err)
	}
	return cmp.Or(hooks.retire(ctx, steps), pruned, ctx.Err())
}

func (p *Pass) paused() bool {
	p.Paused, p.Unclear = object.Switch(p.owner.GetAnnotations(), wellknown.PausedAnnotation)
	return p.Paused
}

// build gives the pass its desired items. It finds every bad one, before any write.
func (p *Pass) build(ctx context.Context, given desired.Given) (good bool, err error) {
	kinds := &resolver{ctx: ctx, engine: p.engine, owner: p.memory.Set.Owner.ID, recorded: p.inventory.Record.Kinds}
	memo, alive := p.memory.Memo, p.owner.GetDeletionTimestamp() == nil
	if !alive {
		memo = desired.Memo{} // It has the hooks in their other phases.
	}
	set, err := p.engine.builder.Build(p.memory.Set, p.owner, given, memo, kinds)
	if p.members, good = newMembers(set); alive && !p.dryRun {
		p.memory.Memo = set.Memo
	}
	return good && err == nil, err
}

// save stores the record, with the kinds of the desired objects, and the finalizer if it is needed.
func (p *Pass) save(ctx context.Context) error {
	var last *discovery.Resource
	for _, summary := range p.members.applied {
		if summary.Resource != last {
			last = summary.Resource
			p.inventory.Record.AddKind(last.GroupKind())
		}
	}
	stored := &p.inventory.Record
	return p.inventory.Save(ctx, stored.DeleteHooks == record.Due || stored.HoldsPods() || decide.NeedsFinalizer(p.members.applied))
}

// Delete empties the set. It returns the errors that are not those of single objects.
func (p *Pass) Delete(ctx context.Context) error {
	if p.owner.GetDeletionTimestamp() != nil {
		return p.TearDown(ctx, Whole)
	}
	if p.paused() {
		return nil
	}
	alone, err := claimSet(ctx, &p.memory.Set)
	if err != nil {
		return err
	}
	if good, err := p.observe(ctx, true); !good || !alone {
		return err
	}
	return p.empty(ctx)
}

func (p *Pass) empty(ctx context.Context) error {
	pruned := p.pruner(p.runner(ownerAliveOrGone), ownership.CascadeDelete).prune(ctx)
	if saved := p.save(ctx); !inventory.IsGone(saved) {
		return terminal.Join(pruned, saved)
	}
	return pruned
}

// Outcomes yields those of the desired objects in the order of writing, then of those that
// leave. Each is valid until the next.
func (p *Pass) Outcomes(yield func(*report.Outcome) bool) {
	if p.repeated {
		repeatOutcomes(p.idle, yield)
		return
	}
	for _, items := range [][]*item{p.members.desired, p.members.candidates, p.members.retired} {
		for _, it := range items {
			if it.work != nil && slices.ContainsFunc(it.work.claims, func(claim *report.Outcome) bool { return !yield(claim) }) || !yield(&it.outcome) {
				return
			}
		}
	}
}

// Size returns about how many outcomes there are.
func (p *Pass) Size() int {
	if p.repeated {
		return len(p.idle.Outcomes)
	}
	return len(p.members.desired) + len(p.members.candidates) + len(p.members.retired)
}

// Report tells of the pass in metrics and, if it wrote, in the log and in Events.
func (p *Pass) Report(ctx context.Context) {
	if p.dryRun {
		return
	}
	if p.engine.reporter.Took(time.Since(p.began)); p.idle == nil {
		p.engine.reporter.Outcomes(ctx, p.memory.Set.Owner, p.Outcomes)
	}
}

// Warn records a warning Event once, and not in every pass that finds the trouble still
// there. An empty note says that it is over.
func (p *Pass) Warn(ctx context.Context, reason, note string) {
	if p.dryRun || ctx.Err() != nil {
		return
	}
	if note != "" && note != p.memory.Warning {
		p.engine.reporter.Event(p.memory.Set.Owner, corev1.EventTypeWarning, reason, note)
	}
	p.memory.Warning = note
}
