package engine

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// An observer reads the members of a set and pairs them with the desired objects. It writes nothing.
type observer struct {
	engine  *Engine
	memory  *tracker.Memory
	members *members
	record  *record.Record
	// removing says that the whole set is to go.
	removing bool
}

// A listing is the objects of one resource that carry a set's label.
type listing struct {
	resource *discovery.Resource
	objects  []*target.Snapshot
	err      error
}

// findMembers finds each item's live object, and the prune candidates. With fresh set, it asks
// the server and not the watches. good is false if it, or one of the items, has failed.
func (p *Pass) findMembers(ctx context.Context, fresh bool) (good bool, err error) {
	o := observer{engine: p.engine, memory: p.memory, members: &p.members, record: &p.inventory.Record, removing: fresh}
	resources, err := o.resources(ctx)
	if err != nil {
		return false, err
	}
	inherited, err := p.takeOverPredecessors(ctx, o, resources)
	if err != nil {
		return false, err
	}
	if err := o.observe(ctx, resources, inherited, fresh); err != nil {
		return false, err
	}
	p.observed = time.Now()
	return !sameKindInTwoGroups(resources) || p.members.checkDistinct(), nil
}

// observe lists the set's objects and pairs them with the items. inherited are objects that have
// just been taken over, which no list shows if that was a dry run.
func (o observer) observe(ctx context.Context, resources []*discovery.Resource, inherited []listing, fresh bool) error {
	listings, err := o.list(ctx, resources, &o.memory.Set, fresh)
	if err != nil {
		return err
	}
	o.members.resources = resources
	return o.pair(append(inherited, listings...))
}

func (o observer) pair(listings []listing) error {
	var holders []*unstructured.Unstructured
	for _, found := range listings {
		o.members.held += target.Hash(found.objects)
		for _, snapshot := range found.objects {
			it := o.members.byID[snapshot.ID(found.resource)]
			if it != nil {
				if it.entry.Summary != nil && it.resource.Equal(found.resource) {
					it.snapshot = snapshot
				}
				continue
			}
			live, err := snapshot.Decode()
			switch {
			case err != nil:
				return err
			case !o.memory.Set.Proves(live): // It is a mere copy.
			case o.members.byID[carriedTo(live)] != nil:
				holders = append(holders, live)
			default:
				o.addCandidate(found.resource, snapshot, live)
			}
		}
	}
	for _, it := range o.members.desired {
		if err := o.compare(it); err != nil {
			return fmt.Errorf("%s: %w", it.entry.ID, err)
		}
	}
	return o.members.attachCarryOvers(o.record, holders)
}

func (o observer) addCandidate(of *discovery.Resource, snapshot *target.Snapshot, live *unstructured.Unstructured) {
	id, policy := object.IDOf(live), ownership.LivePolicy(live)
	it := &item{
		entry: &desired.Entry{ID: id, Policy: &policy}, resource: of, rank: decide.RankOf(id.GroupKind(), &policy),
		state:   &state{snapshot: snapshot, work: &work{live: live}},
		outcome: report.Outcome{ID: id, Action: report.Waiting},
	}
	it.remember(o.memory.Objects[id].Then(of, snapshot, o.engine.config.Health.Of(live)))
	o.members.candidates, o.members.byID = append(o.members.candidates, it), with(o.members.byID, id, it)
}

// compare finds out whether an item's live object is up to date. In an idle pass, that takes no decoding.
func (o observer) compare(it *item) (err error) {
	if it.repeat {
		return nil
	}
	it.seen = o.memory.Objects[it.entry.ID]
	it.upToDate = it.seen.Unchanged(it.entry.Summary, it.snapshot)
	if it.upToDate || it.snapshot == nil {
		return nil
	}
	if err := o.members.open(it); err != nil {
		return err
	}
	opened := it.work
	if opened.want.Controlled && decide.KeptByOthers(opened.want.Summary, opened.live, o.engine.config.Manager.Name) {
		if opened.want, err = opened.want.Unreferenced(); err != nil {
			return err
		}
	}
	if it.reloads() { // Whether its inputs have changed is found out in its turn.
		if opened.want, err = opened.want.WithInputs(decide.ReloadedOn(opened.live)); err != nil {
			return err
		}
	}
	proof := object.Annotation(opened.want.Content, wellknown.MemberAnnotation)
	if object.Annotation(opened.live, wellknown.MemberAnnotation) != proof {
		return nil
	}
	seen := it.seen.Then(it.resource, it.snapshot, o.engine.config.Health.Of(opened.live))
	it.upToDate = it.entry.Applied() && !object.Terminating(opened.live) &&
		o.engine.checker.Check(opened.want, opened.live, seen.Baseline).UpToDate() &&
		!decide.SecretChanged(opened.want, opened.live, o.engine.config.Manager.Name)
	seen.UpToDate = it.upToDate
	if it.upToDate {
		seen.Baseline, err = o.engine.checker.Confirm(opened.want, seen.Baseline)
	}
	it.remember(seen)
	return err
}
