package engine

import (
	"context"
	"maps"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/inventory"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// A Mode says whether a pass writes.
type Mode int

// The modes.
const (
	// Write is the mode of Apply and Delete.
	Write Mode = iota
	// DryRun predicts what a pass would do now.
	DryRun
	// LookAhead predicts what the coming passes would do, if every wait ended well.
	LookAhead
)

// A Pass is one call of Apply, Plan or Delete.
type Pass struct {
	engine *Engine
	owner  client.Object
	mode   Mode
	// memory belongs to the pass until End. Only End changes its Objects.
	memory *tracker.Memory
	// checkIn gives the memory back.
	checkIn   func(*tracker.Memory)
	inventory inventory.Inventory
	members   members
	executor  target.Executor
	effects   effects
	places    places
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
	// RolloutInput is the input for which the set asks for a place, or zero.
	RolloutInput object.ID
}

// Begin starts a pass over a set of owner, once no other is under way. The caller must call End.
func (e *Engine) Begin(ctx context.Context, owner client.Object, setName string, mode Mode) (*Pass, error) {
	identity, err := e.identify(owner)
	if err != nil {
		return nil, terminal.Mark(err)
	}
	clientMode, err := e.clientMode(ctx, identity)
	if err != nil {
		return nil, err
	}
	p := &Pass{engine: e, owner: owner, mode: max(mode, clientMode), began: time.Now()}
	if err := p.equip(ctx, ownership.NewSet(e.config.Manager, setName, identity)); err != nil {
		return nil, err
	}
	if err := p.openInventory(&p.inventory, p.mode); err != nil {
		p.Warn(ctx, "ApplyFailed", err.Error())
		p.checkIn(p.memory)
		return nil, err
	}
	return p, nil
}

// equip gives the pass all through which it changes anything. A dry run gets stand-ins, and so takes
// the same decisions by the same code.
func (p *Pass) equip(ctx context.Context, set ownership.Set) (err error) {
	e := p.engine
	p.executor = e.executorFor(p.mode)
	if p.mode == Write {
		p.effects, p.places, p.checkIn = &realEffects{e, set.Owner}, realPlaces{p}, e.tracker.CheckIn
		p.memory, err = e.tracker.CheckOut(ctx, set)
		return err
	}
	p.effects, p.places, p.checkIn = noEffects{}, previewedPlaces{p}, func(*tracker.Memory) {}
	p.memory, err = e.tracker.Copy(ctx, set)
	return err
}

func (e *Engine) executorFor(mode Mode) target.Executor {
	switch mode {
	case Write:
		return e.target.Executor()
	case DryRun:
		return e.target.DryRun()
	default:
		return e.target.DryRunAhead()
	}
}

func (p *Pass) openInventory(inv *inventory.Inventory, mode Mode) error {
	options := inventory.Options{
		Set: &p.memory.Set, Owner: p.owner, Previous: p.engine.config.Previous, Server: p.engine.owners,
		DryRun: mode != Write, AlwaysHold: p.engine.ExternalOf(p.owner) != nil,
	}
	return inv.Open(options, p.memory.Inventory, p.began)
}

// End leaves what the pass has learnt to the next pass.
func (p *Pass) End() {
	defer p.checkIn(p.memory)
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
	needsFinalizer := stored.DeleteHooks == record.Due || stored.HoldsPods() || decide.NeedsFinalizer(p.members.applied)
	return p.inventory.Save(ctx, needsFinalizer)
}

// Delete empties the set. It returns the errors that concern no single object.
func (p *Pass) Delete(ctx context.Context) error {
	if p.owner.GetDeletionTimestamp() != nil {
		return p.TearDown(ctx, Whole)
	}
	if p.paused() {
		return p.Protect(ctx)
	}
	alone, err := checkAlone(ctx, &p.memory.Set)
	if err != nil {
		return err
	}
	if good, err := p.findMembers(ctx, true); !good || !alone {
		return err
	}
	return p.empty(ctx, p.pruner(p.runner(ownerAliveOrGone), ownership.CascadeDelete))
}

func (p *Pass) empty(ctx context.Context, remover pruner) error {
	pruned := remover.prune(ctx)
	if saved := p.save(ctx); !inventory.IsGone(saved) {
		return terminal.Join(pruned, saved)
	}
	return pruned
}
