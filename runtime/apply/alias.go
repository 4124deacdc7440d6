package apply

import (
	"errors"
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/live"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// hasNamesakes reports whether two groups have a kind of one name, as all that serve one stored object do.
func hasNamesakes(resources []*object.Resource) bool {
	return slices.ContainsFunc(resources, func(a *object.Resource) bool {
		return slices.ContainsFunc(resources, func(b *object.Resource) bool { return a.Kind == b.Kind && a.Group != b.Group })
	})
}

// checkAliases finds a stored object that the set names under two groups.
func (p *pass) checkAliases() error {
	paired := make(map[live.Birth]*item, len(p.items))
	for _, it := range p.items {
		if it.birth() == 0 {
			continue
		}
		if first := paired[it.birth()]; first != nil {
			it.Action, it.Err = Refused, permanent{errors.New("it is in the set twice, also as " + first.ID.Key())}
			return errReported
		}
		paired[it.birth()] = it
	}
	return nil
}

// dropAliases removes the leftovers that are desired objects seen under another group.
func (p *pass) dropAliases() {
	if len(p.leftovers) == 0 {
		return
	}
	desired := make(map[live.Birth]bool, len(p.items))
	for _, it := range p.items {
		desired[it.birth()] = true
	}
	p.leftovers = slices.DeleteFunc(p.leftovers, func(it *item) bool {
		alias := desired[it.birth()]
		if alias {
			p.memory.Forget(it.ID)
		}
		return alias
	})
}
