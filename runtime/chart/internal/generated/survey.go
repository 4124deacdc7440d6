package generated

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// distinctLength is the length from which a stand-in is in no text by chance.
const distinctLength = 8

// A survey says where the result of each call goes.
type survey struct {
	names names
	// fields come from a run in which each call got a stand-in, and layouts say where the stand-ins are.
	fields  Fields
	layouts map[Field]*layout
	needs   []*need
}

// A need is a call of the first run, with what is known of where its result goes.
type need struct {
	*call
	standIn Value
	spans   []*span
	// uses describe the spans, in the same order. If there is no span, they are copied from the calls that it feeds.
	uses []Use
	// feeds are the calls that have the result among their arguments, if no field shows the result.
	feeds []*need
	// record is the value that the call gets, or nil for a new value.
	record *record
}

func (k *Keeper) survey(first *run) (*survey, error) {
	s, standIns := &survey{layouts: map[Field]*layout{}}, Values{}
	for _, c := range first.calls {
		parts := c.value.parts()
		for name, text := range parts {
			parts[name] = standInFor(c.Function, text)
		}
		standIns[c.key] = Value{Result: resultOf(c.Function, parts)}
		s.needs = append(s.needs, &need{call: c, standIn: standIns[c.key]})
	}
	marked, err := k.tryWith(standIns)
	if err != nil {
		return nil, err
	}
	if marked == nil { // The templates check their values. The real values show the way nearly as well.
		marked = first
		for _, n := range s.needs {
			n.standIn = n.value
		}
	}
	s.names = namesOf(marked.Objects, first.Objects)
	s.fields = s.names.fieldsOf(marked.Objects)

	for _, n := range s.needs {
		n.spans = n.search(s.fields)
	}
	unseen := slices.DeleteFunc(slices.Clone(s.needs), func(n *need) bool { return len(n.spans) > 0 })
	if err := k.probe(s, standIns, unseen); err != nil {
		return nil, err
	}
	s.describeUses()
	return s, nil
}

// search returns the spans that show the stand-in in one of the common forms.
func (n *need) search(fields Fields) (spans []*span) {
	parts := n.standIn.parts()
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		var tried []string
		for _, form := range forms {
			shown := excerpt(form.show(parts[part]))
			if len(shown) < distinctLength || slices.Contains(tried, shown) {
				continue
			}
			tried = append(tried, shown)
			for field, text := range fields {
				for start, end := range occurrences(text, shown, isPEM(form.show(parts[part]))) {
					spans = append(spans, &span{
						call: n.key, field: field, start: start, end: end, part: part, form: form,
					})
				}
			}
		}
	}
	return spans
}

// probe finds the spans of calls whose results are short, or are hashed or cut. It changes the results of
// a group of calls, and halves the group for as long as that changes the output.
func (k *Keeper) probe(s *survey, standIns Values, group []*need) error {
	if len(group) == 0 {
		return nil
	}
	values := maps.Clone(standIns)
	for _, n := range group {
		values[n.key] = n.value
	}
	changed, err := k.tryWith(values)
	if changed == nil {
		return err
	}
	fields := s.names.fieldsOf(changed.Objects)
	switch {
	case maps.Equal(fields, s.fields):
		return nil
	case len(group) == 1:
		group[0].spans = group[0].compare(s.fields, fields)
		return nil
	}
	if err := k.probe(s, standIns, group[:len(group)/2]); err != nil {
		return err
	}
	return k.probe(s, standIns, group[len(group)/2:])
}

// compare returns the spans in which two outputs differ that differ only in this call's result.
func (n *need) compare(fields, others Fields) (spans []*span) {
	inSecret := false
	for field, text := range fields {
		other, ok := others[field]
		if !ok || other == text {
			continue
		}
		for start, end := range differences(text, other) {
			found := n.spanAt(field, text, start, end)
			if found.form != nil || !strings.Contains(field.Path, "/annotations/") { // That would be a checksum.
				spans = append(spans, found)
				inSecret = inSecret || field.isSecretKey()
			}
		}
	}
	// A hash in another kind of object is then more likely a checksum of the Secret than a key.
	return slices.DeleteFunc(spans, func(s *span) bool { return inSecret && s.form == nil && !s.field.isSecretKey() })
}

func (n *need) spanAt(field Field, text string, start, end int) *span {
	wideStart, wideEnd := wholeWords(text, start, end)
	for _, bounds := range [][2]int{{start, end}, {wideStart, wideEnd}} {
		for _, form := range forms {
			if shown := form.show(n.standIn.parts()[""]); shown != "" && shown == text[bounds[0]:bounds[1]] {
				return &span{call: n.key, field: field, start: bounds[0], end: bounds[1], form: form}
			}
		}
	}
	return &span{call: n.key, field: field, start: wideStart, end: wideEnd}
}

func (s *survey) describeUses() {
	for _, n := range s.needs {
		slices.SortFunc(n.spans, func(a, b *span) int {
			return cmp.Or(strings.Compare(a.field.String(), b.field.String()), a.start-b.start)
		})
		for _, found := range n.spans {
			if s.layouts[found.field] == nil {
				s.layouts[found.field] = &layout{text: s.fields[found.field]}
			}
			s.layouts[found.field].add(found)
		}
	}
	for i, n := range slices.Backward(s.needs) {
		for _, found := range n.spans {
			n.uses = append(n.uses, s.layouts[found.field].describe(found))
		}
		if len(n.spans) == 0 {
			n.inheritUses(s.needs[i+1:])
		}
	}
}

// inheritUses is for a result that no field shows, such as an authority that only signs.
func (n *need) inheritUses(later []*need) {
	parts := n.value.parts()
	encoded, _ := json.Marshal(cmp.Or(parts[certPart], parts[""])) // A string always encodes.
	text := strings.Trim(string(encoded), `"`)
	for _, other := range later {
		at := strings.Index(other.encodedArgs, text)
		if at < 0 || len(text) < distinctLength || !derives(other.Function) {
			continue
		}
		n.feeds = append(n.feeds, other)
		for _, use := range other.uses {
			use.Label += fmt.Sprintf("(%s for it)", n.Function)
			n.uses = append(n.uses, use)
		}
	}
}
