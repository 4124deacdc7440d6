package generated

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A sighting is what a live object holds where the result of a call goes.
type sighting struct {
	span
	use  Use
	text string
}

// recoverAll gives each call that has no stored value the value that live objects hold in its place.
func (a *attempt) recoverAll() error {
	for _, n := range a.needs {
		if n.record != nil {
			continue
		}
		sightings, err := a.sightingsOf(n)
		if err != nil {
			return err
		}
		if len(sightings) > 0 {
			a.recordFor(n, sightings).giveTo(n)
		}
	}
	matchUnused(a.needs, a.records)
	for _, n := range a.needs {
		n.vouchForWhatItFeeds()
	}
	return nil
}

// sightingsOf puts first the sightings that say most about the value.
func (a *attempt) sightingsOf(n *need) (sightings []sighting, err error) {
	for i, s := range n.spans {
		live, err := a.liveFields(s.field.Object)
		if err != nil {
			return nil, err
		}
		text, ok := a.layouts[s.field].read(s, live[s.field])
		if !ok || !a.mayBeGenerated(s, text) {
			continue
		}
		seen := sighting{span: *s, use: n.uses[i], text: text}
		if s.form != nil && !s.form.shows(text) {
			seen.form = nil // No value has this form, so it needs a substitute.
		}
		sightings = append(sightings, seen)
	}
	rank := func(s sighting) int {
		switch {
		case s.form == nil:
			return 2 * len(forms)
		case s.field.isSecretKey():
			return 2 * slices.Index(forms, s.form)
		}
		return 2*slices.Index(forms, s.form) + 1
	}
	slices.SortStableFunc(sightings, func(a, b sighting) int { return rank(a) - rank(b) })
	return sightings, nil
}

// mayBeGenerated refuses a text that is on record as another item's. If the record is complete,
// it also refuses a text that the call could not have made, such as an older chart's placeholder.
func (a *attempt) mayBeGenerated(s *span, text string) bool {
	for _, r := range a.records {
		for _, use := range r.Uses {
			if use.Field == s.field && string(use.Text) == excerpt(text) {
				return false
			}
		}
	}
	return !a.Complete || isPEM(text) || len(text) == s.end-s.start
}

var indentation = regexp.MustCompile(`\n[ \t]+`)

// recordFor returns a record whose uses are the sightings, so that the guard holds the output to them.
func (a *attempt) recordFor(n *need, sightings []sighting) *record {
	parts := map[string]string{}
	var uses []Use
	for _, s := range sightings {
		s.use.Text = []byte(excerpt(s.text))
		uses = append(uses, s.use)
		if s.form == nil || parts[s.part] != "" {
			continue
		}
		parts[s.part] = s.form.read(s.text)
		if isPEM(parts[s.part]) {
			parts[s.part] = strings.TrimSpace(indentation.ReplaceAllString(parts[s.part], "\n")) + "\n"
		}
	}
	if r := a.recordWith(n, parts, sightings[0]); r != nil {
		r.Uses, r.Idle = append(slices.Clone(r.Uses), uses...), false
		return r
	}
	r := &record{key: n.key, Value: Value{Origin: n.Origin, Uses: uses}}
	a.records = append(a.records, r)
	if makesCertificate(n.Function) && parts[certPart] == "" && parts[keyPart] != "" { // Only the key is in use.
		parts[certPart] = n.value.parts()[certPart]
	}
	if len(parts) > 0 {
		r.Result, r.Renew = resultOf(n.Function, parts), renewalOf(parts[certPart])
	}
	return r
}

// recordWith returns the stored value that was sighted, if there is one. It may know more, such as an authority's key.
func (a *attempt) recordWith(n *need, parts map[string]string, best sighting) *record {
	for _, r := range a.records {
		if best.form == nil && r.key == n.key && r.isOlderFormat() && len(r.takers) == 0 {
			return r
		}
		if stored := r.parts()[best.part]; best.form != nil && stored != "" {
			if best.form.show(stored) == best.form.show(parts[best.part]) {
				return r
			}
		}
	}
	return nil
}

// vouchForWhatItFeeds is for a value that no field shows, and so cannot be recovered. What was derived
// from it, such as a certificate from its authority, stays until the deriving call's arguments change.
func (n *need) vouchForWhatItFeeds() {
	if n.record != nil || !n.fresh {
		return
	}
	for _, derived := range n.feeds {
		if r := derived.record; r != nil && (r.Arguments == "" || r.isOlderFormat()) {
			r.Arguments = derived.arguments
		}
	}
}

// checkUnknown refuses to put a new value beside live data that may be the call's value, if the record is not complete.
func (a *attempt) checkUnknown(output Fields) error {
	const unknown = "it may hold a generated value that is not on record, and that "
	if a.Complete {
		return nil
	}
	for _, n := range a.needs {
		if n.record != nil {
			continue
		}
		for _, s := range n.spans {
			live, err := a.liveFields(s.field.Object)
			if err != nil {
				return err
			}
			if a.layouts[s.field].lacksALineOf(live[s.field]) {
				return refusal(s.field, unknown+"cannot be read from it")
			}
			for _, field := range slices.SortedFunc(maps.Keys(live), compareFields) {
				if _, rendered := output[field]; field.isSecretKey() && !rendered && live[s.field] == "" {
					return refusal(field, unknown+"belongs in "+s.field.String())
				}
			}
		}
	}
	return nil
}

func compareFields(a, b Field) int { return cmp.Compare(a.String(), b.String()) }
