package generated

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// refusal says what a person can do about a field whose value would be lost.
func refusal(field Field, cause string) error {
	return terminal.Mark(fmt.Errorf("%s is not written, because %s. To keep the value, set it in the owner's values, "+
		"or undo the change and make it in smaller steps. To give it up, remove it from the live object. To have all "+
		"generated values made anew, set the owner's annotation %s to a new value",
		field, cause, wellknown.RotateAnnotation))
}

// guard enforces the rule of this package: the output neither replaces nor drops a value that is in use,
// unless the value's feature or item is gone, a person has supplied another, or it no longer fits its arguments.
func (a *attempt) guard(output Fields) error {
	for _, r := range a.records {
		if r.Idle || a.isOutdated(r) {
			continue
		}
		for _, use := range r.Uses {
			cause := a.threatTo(r, use, output)
			if cause == "" {
				continue
			}
			if former, ok := a.formerNames[use.Object]; ok {
				use.Object = former
			}
			live, err := a.liveFields(use.Object)
			if err != nil {
				return err
			}
			if text, exists := live[use.Field]; exists && strings.Contains(text, string(use.Text)) {
				return refusal(use.Field, cause)
			}
		}
	}
	return a.checkUnknown(output)
}

// isOutdated reports whether a certificate or a hash was made again because it is due, or its arguments have changed.
func (a *attempt) isOutdated(r *record) bool {
	return slices.ContainsFunc(r.takers, func(n *need) bool {
		return derives(n.Function) && (derives(r.Function) || r.isOlderFormat()) && a.wasGenerated(n) && r.Result != nil
	})
}

// threatTo says how the output would lose a value from one of its uses, or returns "".
func (a *attempt) threatTo(r *record, use Use, output Fields) string {
	taken := len(r.takers) > 0
	if use.isShownBy(output) || len(use.Text) == 0 && taken {
		return ""
	}
	isElsewhere := func(n *need) bool { return n.Item == r.Item && !n.hasUseLike(use) }
	if r.Item != "" && slices.ContainsFunc(r.takers, isElsewhere) {
		return "" // The item has moved, and its value with it.
	}
	inUse := slices.ContainsFunc(r.takers, func(n *need) bool { return len(n.spans) > 0 && !a.wasGenerated(n) })
	for _, n := range a.needs {
		switch {
		case n.record == r:
			if n.hasUseLike(use) {
				return "the templates would change the generated value that it holds"
			}
		case a.replaces(n, r, use):
			if !inUse || r.Stale && use.isSecretKey() {
				return "the templates would put another generated value in the place of the value that it holds"
			}
		case n.record == nil && !taken:
			if other, ok := n.mayContinue(r, use); ok {
				return fmt.Sprintf("it is not clear whether its generated value now belongs in %s", other.Field)
			}
		}
	}
	if text := output[use.Field]; r.Stale && !inUse && use.isWhole() && text != "" &&
		a.layouts[use.Field] == nil && !a.Supplied(text) {
		return "the chart would replace its generated value with a text of the chart's own"
	}
	return ""
}

// replaces reports whether another call than the value's now fills a use, and not for another item.
func (a *attempt) replaces(n *need, r *record, use Use) bool {
	hasItsOwnValue := n.Item != "" && n.record != nil && n.record.Item == n.Item
	if n.Item != r.Item && (n.Named && r.Named || hasItsOwnValue) {
		return false
	}
	return slices.ContainsFunc(n.uses, func(own Use) bool {
		if own.Field != use.Field || own.Label != use.Label {
			return false
		}
		// In a longer text, other values switch lines on and off, and a new chart may drop a line.
		return own.isWhole() && use.isWhole() || r.Stale && own.Others >= use.Others
	})
}

// mayContinue returns a use of a call that gets a new value, if that call may be the one that had r.
func (n *need) mayContinue(r *record, use Use) (Use, bool) {
	for _, own := range n.uses {
		unnamedItems := r.Item != "" && n.Item != "" && !r.Named && !n.Named
		if unnamedItems && own.series() == use.series() {
			return own, true
		}
		moved := own.Field == use.Field || own.Kind == use.Kind && own.Path == use.Path
		renamed := own.Object == use.Object && use.isSecretKey() && n.Function == r.Function
		if r.Stale && n.Item == r.Item && (moved || renamed) {
			return own, true
		}
	}
	return Use{}, false
}
