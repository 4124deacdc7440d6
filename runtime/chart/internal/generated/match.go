package generated

import (
	"fmt"
	"maps"
	"slices"
)

// A record is a value that was stored or recovered, while calls are matched to it.
type record struct {
	key string
	Value
	// takers are the calls that get the value. There are two if a chart has split a call.
	takers []*need
	// readBack says that the templates get the value from a live object, by lookup.
	readBack bool
}

func recordsOf(stored Values, chartChanged bool, surveyed Fields) (records []*record) {
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		r := &record{key: key, Value: stored[key]}
		r.Stale = r.Stale || chartChanged
		r.readBack = slices.ContainsFunc(r.Uses, func(use Use) bool { return use.isShownBy(surveyed) })
		records = append(records, r)
	}
	return records
}

func (r *record) giveTo(n *need) { n.record, r.takers = r, append(r.takers, n) }

// isOlderFormat reports whether an earlier release stored the value, with nothing but its place.
func (r *record) isOlderFormat() bool { return r.Site == "" }

// isAdrift reports whether the value was in use, and no call of a changed chart has taken it yet.
func (r *record) isAdrift() bool { return r.Stale && !r.Idle && !r.readBack && len(r.takers) == 0 }

// hasLeft reports whether no call that gets the value puts it where use says.
func (r *record) hasLeft(use Use) bool {
	return !slices.ContainsFunc(r.takers, func(n *need) bool { return n.hasUseLike(use) })
}

func (n *need) hasUseLike(use Use) bool {
	return slices.ContainsFunc(n.uses, func(own Use) bool { return own.Field == use.Field && own.Label == use.Label })
}

// A rule gives a stored value to a call if they have the same key, and no other value or call that is left has.
type rule struct {
	// key returns "" if the rule is not for the use.
	key func(Origin, Use) string
	// admits may refuse a value.
	admits func(*record, Use) bool
	// agrees, if it is set, may refuse a pair.
	agrees func(*record, *need) bool
}

// match gives stored values to calls, by the strongest evidence first.
func match(needs []*need, records []*record) {
	matchWholeFields(needs, records)
	sameChart := func(r *record, _ Use) bool { return !r.Stale && len(r.takers) == 0 }
	adrift := func(r *record, _ Use) bool { return r.isAdrift() }
	// Among lines that look alike, a site says nothing once the chart has changed.
	adriftFromItsField := func(r *record, use Use) bool {
		looksAlike := func(n *need) bool { return n.record == nil && n.hasUseLike(use) }
		return r.isAdrift() && !slices.ContainsFunc(needs, looksAlike)
	}
	rules := []rule{
		{key: byContext(len(contextLines) - 1), admits: (*record).hasLeft},
		{key: bySite, admits: sameChart},
	}
	for reach := len(contextLines) - 2; reach >= 0; reach-- {
		rules = append(rules, rule{key: byContext(reach), admits: (*record).hasLeft})
	}
	rules = append(rules,
		rule{key: byFieldWithoutNumbers, admits: func(r *record, _ Use) bool { return len(r.takers) == 0 }},
		rule{key: byPosition, admits: mayBeEdited, agrees: isEditOfItem(needs, records)},
		rule{key: byOnlyValueOfField, admits: adrift},
		rule{key: bySite, admits: adriftFromItsField},
		rule{key: byKey, admits: adrift},
		rule{key: byObject, admits: adrift, agrees: haveSimilarKeys},
	)
	for _, rule := range rules {
		rule.apply(needs, records, false)
		rule.apply(needs, records, true)
	}
}

// matchWholeFields gives each call the value that had most of its fields to itself, for the same item.
func matchWholeFields(needs []*need, records []*record) {
	key := func(o Origin, use Use) string { return fmt.Sprint(use.Field, use.Label, o.Item) }
	holders := map[string][]*record{}
	for _, r := range records {
		for _, use := range r.Uses {
			if use.isWhole() {
				holders[key(r.Origin, use)] = append(holders[key(r.Origin, use)], r)
			}
		}
	}
	for _, n := range needs {
		var best *record
		scores := map[*record]int{}
		for _, use := range n.uses {
			for _, r := range holders[key(n.Origin, use)] {
				scores[r] += weightOf(r, n, use)
				if best == nil || scores[r] > scores[best] {
					best = r
				}
			}
		}
		if best != nil {
			best.giveTo(n)
		}
	}
}

// weightOf prefers a value that is in use, then a key of a Secret, and then the same site.
func weightOf(r *record, n *need, use Use) int {
	weight := 1
	if r.Site == n.Site {
		weight *= 2
	}
	if use.isSecretKey() {
		weight *= 100
	}
	if !r.Idle {
		weight *= 10_000
	}
	return weight
}

func (rule rule) apply(needs []*need, records []*record, idle bool) {
	candidates, callers := map[string][]*record{}, map[string][]*need{}
	for _, r := range records {
		for _, use := range r.Uses {
			key := rule.key(r.Origin, use)
			if key != "" && r.Idle == idle && !slices.Contains(candidates[key], r) && rule.admits(r, use) {
				candidates[key] = append(candidates[key], r)
			}
		}
	}
	if len(candidates) == 0 {
		return
	}
	for _, n := range needs {
		for _, use := range n.uses {
			if key := rule.key(n.Origin, use); n.record == nil && !slices.Contains(callers[key], n) {
				callers[key] = append(callers[key], n)
			}
		}
	}
	for _, n := range needs {
		for _, use := range n.uses {
			key := rule.key(n.Origin, use)
			if n.record != nil || len(candidates[key]) != 1 || len(callers[key]) != 1 {
				continue
			}
			r := candidates[key][0]
			sameSort := makesCertificate(r.Function) == makesCertificate(n.Function)
			if sameSort && (rule.agrees == nil || rule.agrees(r, n)) {
				r.giveTo(n)
			}
		}
	}
}

// matchUnused is for calls whose result goes nowhere, and for values of which only the place is known.
func matchUnused(needs []*need, records []*record) {
	free := map[string]*record{}
	for _, r := range records {
		if len(r.takers) == 0 {
			free[r.key], free[r.Site+r.Item] = r, r
		}
	}
	for _, n := range needs {
		for _, r := range []*record{free[n.Site+n.Item], free[n.key]} {
			if r == nil || n.record != nil || len(r.takers) > 0 {
				continue
			}
			if len(r.Uses) == 0 || len(n.uses) == 0 && !r.Stale && r.Item == n.Item {
				r.giveTo(n)
			}
		}
	}
}
