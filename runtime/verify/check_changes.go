package verify

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/flat"
)

// changes returns the variants that an owner can be changed to, and that are small enough to run.
func (l *lifecycle) changes() []*variant {
	isUnfit := func(x *variant) bool { return !x.works() || x.extreme || x.unreachable != nil }
	return slices.DeleteFunc(slices.Clone(l.sample.variants), isUnfit)
}

// badSpecs returns a few valid owners that the controller cannot serve.
func (l *lifecycle) badSpecs() (bad []*variant) {
	for _, i := range l.random.Perm(len(l.sample.variants)) {
		x := l.sample.variants[i]
		_, refused := errors.AsType[refusalError](x.err)
		if !x.works() && x.field != nameField && !refused && x.panicked() == nil && len(bad) < mostBadSpecs {
			bad = append(bad, x)
		}
	}
	return bad
}

// planChanges plans the way from the installed sample to many variants, in dry runs.
func (l *lifecycle) planChanges(s *scenario) {
	changesNothing := func(x *variant) bool { return len(changedObjects(l.sample.base, x)) == 0 }
	variants := slices.DeleteFunc(l.changes(), changesNothing)
	variants = variants[:min(len(variants), mostPlannedChanges)]
	inParallel(len(variants), func(i int) { variants[i].unreachable = s.planChange(variants[i].written) })
}

// reportUnreachable reports what planChanges has found. No schema can refuse a change of a free-form value.
func (l *lifecycle) reportUnreachable() {
	for _, x := range slices.Backward(l.sample.variants) {
		if x.unreachable != nil && !x.freeForm {
			l.reportChange(x, cannotChange, x.unreachable.Error(), causeOf(x.unreachable))
		}
	}
}

// planChange returns nil if the owner can take the spec of another, or if the change is refused beforehand.
func (s *scenario) planChange(to map[string]any) error {
	changed, r, err := s.tryUpdate(to)
	if err != nil || r.err != nil || len(r.objects) == 0 {
		return nil //nolint:nilerr // A refusal is the author's answer.
	}
	// The plan has the error too.
	plan, _ := s.server.applier.PlanAhead(s.t.Context(), changed, binding.AsObjects(r.objects)...)
	return faultIn(plan)
}

// checkChange takes the installed sample to a variant and back. A bad spec is only passed through.
func (l *lifecycle) checkChange(x *variant) {
	what, at := l.change(l.sample.base, x)
	switch {
	case what == "":
	case !x.works():
		l.reportChange(x, staysBroken, what, "any")
	case at == readyField && x.freeForm: // No schema can refuse a change of a free-form value.
	case at == readyField:
		l.reportChange(x, cannotChange, what, "")
	default:
		l.reportChange(x, cannotChange, what, at.Object)
	}
}

func (l *lifecycle) reportChange(x *variant, found bug, what, cause string) {
	pair := []map[string]any{l.sample.base.written, x.written}
	f := finding{bug: found, field: x.field, what: what, cause: cause, owners: pair}
	l.report(f, func(owners []map[string]any) bool {
		from, to := l.variantFor(owners[0]), l.variantFor(owners[1])
		to.invalid = x.invalid
		if from.err != nil || fmt.Sprint(owners[0]) == fmt.Sprint(owners[1]) || to.works() != x.works() {
			return false
		}
		again, _ := l.change(from, to)
		return again != ""
	})
}

// change returns "" if the owner ends where a fresh install does, both after the change and after undoing it.
func (l *lifecycle) change(from, to *variant) (what string, at flat.Field) {
	back, there := l.expect(from), expectation{}
	if to.works() {
		there = l.expect(to)
	}
	l.play("change "+to.field, nil, func(s *scenario) {
		s.create(from.written)
		// A rule may refuse a change by what status says of the finished install.
		what, at = s.deviation(back)
		if what != "" || !s.update(to.written) {
			return
		}
		if to.works() {
			what, at = s.deviation(there)
		}
		if what != "" || !s.update(from.written) {
			return
		}
		what, at = s.deviation(back)
		if what != "" {
			what = "on the way back from the second spec to the first, " + what
		}
	})
	return what, at
}

// crashes returns where to crash: before each write of the sample's life, or before some if they are many.
func (l *lifecycle) crashes() (all []*crash) {
	for nth := range int64(l.writes) {
		all = append(all, &crash{nth: nth + 1})
		// Only an action or a finalizer does something between one write and the next.
		if l.controller.Actions != nil || l.controller.Finalize != nil {
			all = append(all, &crash{nth: nth + 1, afterWrite: true})
		}
	}
	l.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:min(len(all), mostCrashes)]
}

func (l *lifecycle) checkCrash(fault *crash) {
	what := l.crashAt(l.sample.base, fault)
	if what == "" {
		return
	}
	f := finding{bug: crashProne, what: what, owners: []map[string]any{l.sample.base.written}}
	l.report(f, func(owners []map[string]any) bool {
		x := l.variantFor(owners[0])
		return x.err == nil && l.crashAt(x, &crash{nth: fault.nth, afterWrite: fault.afterWrite}) != ""
	})
}

// crashAt returns "" if an owner's life goes as it does with no crash.
func (l *lifecycle) crashAt(x *variant, fault *crash) (what string) {
	expected := l.expect(x)
	l.play(fmt.Sprint("crash at write ", fault.nth), fault, func(s *scenario) {
		s.create(x.written)
		what, _ = s.deviation(expected)
		if what == "" {
			what = s.removalFault()
		}
	})
	if request := fault.at.Load(); what != "" && request != nil {
		return fmt.Sprintf("after a crash at %s, %s", request, what)
	}
	return what
}
