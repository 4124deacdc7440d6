package apply

import (
	"context"
	"slices"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// discoveryLag is how long to give discovery to catch up with an established definition.
const discoveryLag = 250 * time.Millisecond

// writeWaves writes each wave that may start, and then the SyncFail hooks if they
// are called for. It reports whether every other wave was written without error.
func (p *pass) writeWaves(ctx context.Context) bool {
	ordinary := slices.IndexFunc(p.items, func(it *item) bool { return it.rank.Phase == SyncFail })
	if ordinary < 0 {
		ordinary = len(p.items)
	}
	written := p.writeInOrder(ctx, p.items[:ordinary], "")
	if onFailure := p.items[ordinary:]; len(onFailure) > 0 {
		p.writeSyncFail(ctx, onFailure, firstFailure(p.items[:ordinary]))
	}
	p.dropAliases()
	return written
}

func (p *pass) writeInOrder(ctx context.Context, items []*item, failure string) bool {
	waves := inWaves(items)
	for i, wave := range waves {
		last := i == len(waves)-1
		if !p.writeWave(ctx, wave, failure) || !last && slices.ContainsFunc(wave, unready) {
			for _, it := range items {
				if it.Action == Waiting && it.Message == "" {
					it.Message = "its turn has not come"
				}
			}
			return false
		}
	}
	return true
}

func unready(it *item) bool { return it.Action != Skipped && it.Health != Healthy }

// writeWave stops at a tier that fails, since later ones may depend on it.
func (p *pass) writeWave(ctx context.Context, wave []*item, failure string) bool {
	for _, tier := range inTiers(wave) {
		var work []*item
		for _, it := range tier {
			if it.Action != Skipped && !p.settle(it, failure) {
				work = append(work, it)
			}
		}
		p.each(ctx, work, p.converge)
		for _, it := range tier {
			if it.run.State != "" {
				p.noteRun(it)
			}
		}
		if slices.ContainsFunc(tier, failed) {
			return false
		}
	}
	return !slices.ContainsFunc(wave, func(it *item) bool { return it.Action == Waiting || it.Health == Terminating })
}

// settle finishes an item that needs no request, as all do in an idle pass.
func (p *pass) settle(it *item, failure string) bool {
	switch {
	case it.undefined:
		it.is(Waiting, "its definition is not established yet")
		p.awaitDiscovery(it)
		return true
	case it.Hook != "":
		return p.settleHook(it, failure)
	case it.current:
		it.Action, it.Health, it.Message = Unchanged, it.seen.State, it.seen.Message
		return true
	}
	return false
}

// awaitDiscovery covers the moment between a definition's last event and its kind being served.
func (p *pass) awaitDiscovery(it *item) {
	definition := ID{Group: object.Definition.Group, Kind: object.Definition.Kind, Name: it.resource.GroupResource().String()}
	if slices.ContainsFunc(p.items, func(other *item) bool { return other.ID == definition && other.Health == Healthy }) {
		p.wakeAfter(discoveryLag)
	}
}

func (p *pass) wakeAfter(delay time.Duration) {
	if !p.writer.Dry() {
		p.view.WakeAfter(p.set.Owner.ID, delay)
	}
}
