package generated

import (
	"bytes"
	"slices"
	"strings"
)

// substitute keeps a text in use where its call still goes there, but the templates now make another text of the value.
func (a *attempt) substitute() {
	rendered := a.names.fieldsOf(a.last.Objects)
	changes := map[Field][]string{}
	for _, n := range a.needs {
		r := n.record
		if r == nil || r.Result != nil && a.wasGenerated(n) { // The value does not fit the call.
			continue
		}
		r.Substitutes = a.substitutesFor(n, rendered)
		for _, s := range n.spans {
			for _, substitute := range r.Substitutes {
				if string(substitute.Rendered) == a.textOf(s, rendered) {
					changes[s.field] = append(changes[s.field], string(substitute.Rendered), string(substitute.InUse))
				}
			}
		}
	}
	for i, obj := range a.last.Objects {
		edit(a.names.of(a.last.Objects, i), obj, func(field Field, text string) string {
			if len(changes[field]) == 0 {
				return text
			}
			return strings.NewReplacer(changes[field]...).Replace(text)
		})
	}
}

func (a *attempt) substitutesFor(n *need, rendered Fields) []Substitute {
	r := n.record
	substitutes := slices.Clone(r.Substitutes)
	for i, s := range n.spans {
		text := a.textOf(s, rendered)
		inUse, ok := r.textAt(n.uses[i])
		isKnown := slices.ContainsFunc(substitutes, func(old Substitute) bool { return string(old.Rendered) == text })
		isInUse := slices.ContainsFunc(r.Uses, func(use Use) bool { return string(use.Text) == text })
		// If the text is in use elsewhere, two values have become one, and that is for the guard to refuse.
		if ok && text != "" && !isPEM(text) && s.part == "" && !isKnown && !isInUse {
			substitutes = append(substitutes, Substitute{Rendered: []byte(text), InUse: inUse})
		}
	}
	return substitutes
}

// textAt returns the text that the value has had in the place of use, if it has had only one there.
func (r *record) textAt(use Use) (text []byte, ok bool) {
	for _, old := range r.Uses {
		if old.Field != use.Field || old.Label != use.Label || len(old.Text) == 0 {
			continue
		}
		if text != nil && !bytes.Equal(text, old.Text) {
			return nil, false
		}
		text = old.Text
	}
	return text, text != nil
}

// textOf returns what fields have in the place of a span, or "".
func (a *attempt) textOf(s *span, fields Fields) string {
	if made, ok := a.last.byKey[s.call]; ok && s.form != nil {
		if shown := s.form.show(made.value.parts()[s.part]); strings.Contains(fields[s.field], excerpt(shown)) {
			return shown
		}
	}
	text, _ := a.layouts[s.field].read(s, fields[s.field])
	return text
}

// followEdits is for a key that the templates read back by lookup. If a person has put another text there,
// that text is now the value, and the retired value never returns.
func (a *attempt) followEdits(output Fields) {
	a.records = slices.DeleteFunc(a.records, func(r *record) bool {
		if slices.ContainsFunc(r.takers, func(n *need) bool { return len(n.spans) > 0 }) {
			return false
		}
		for _, use := range r.Uses {
			text := output[use.Field]
			if text == "" || text != a.last.LookedUp[use.Field] || len(use.Text) == 0 || use.isShownBy(output) {
				continue
			}
			if r.Idle && !use.isWhole() { // Its line was switched off, and nobody has edited it.
				continue
			}
			if !use.isWhole() || derives(r.Function) {
				return true
			}
			r.adopt(use, text)
			break
		}
		return false
	})
}

// adopt makes text the value, in the form in which use shows the value.
func (r *record) adopt(use Use, text string) {
	old := r.parts()[""]
	at := slices.IndexFunc(forms, func(f *form) bool { return excerpt(f.show(old)) == string(use.Text) })
	if at >= 0 && forms[at].shows(text) {
		r.Result = resultOf(r.Function, map[string]string{"": forms[at].read(text)})
	}
	use.Text = []byte(excerpt(text))
	r.Uses, r.Substitutes = []Use{use}, nil
}

// toStore returns the value of each call, and the values that no call has taken but that a later call may.
func (a *attempt) toStore(output Fields) Values {
	values := a.last.values()
	for _, n := range a.needs {
		value, made := values[n.key]
		if !made {
			continue
		}
		value.Origin = n.Origin
		for i, use := range n.uses {
			if i < len(n.spans) {
				use.Text = []byte(excerpt(a.textOf(n.spans[i], output)))
			}
			value.Uses = append(value.Uses, use)
		}
		if r := n.record; r != nil && slices.Contains(a.records, r) {
			value.Substitutes = r.Substitutes
			if len(n.uses) == 0 {
				value = r.unused(value, output)
			}
		} else if r != nil {
			delete(values, n.key) // It was retired by hand.
			continue
		}
		values[n.key] = value
	}
	for _, r := range a.records {
		if len(r.takers) > 0 || len(r.Uses) == 0 && !r.isOlderFormat() {
			continue
		}
		key := r.key
		if _, taken := values[key]; taken {
			key = hash(key + string(r.Result))
		}
		values[key] = r.unused(r.Value, output)
	}
	return values
}

// unused returns value with the uses that the record had, for when no call puts the value anywhere.
// The templates may still get the value by lookup.
func (r *record) unused(value Value, output Fields) Value {
	value.Uses = r.Uses
	if !derives(value.Function) {
		value.Result = r.Result
	}
	if text := r.parts()[""]; len(r.Uses) == 0 && len(text) >= distinctLength {
		for field := range output {
			if output[field] == text {
				value.Uses = append(value.Uses, Use{Field: field, Text: []byte(excerpt(text))})
			}
		}
		slices.SortFunc(value.Uses, func(a, b Use) int { return compareFields(a.Field, b.Field) })
	}
	value.Idle = !slices.ContainsFunc(value.Uses, func(use Use) bool { return use.isShownBy(output) })
	return value
}
