package verify

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/flat"
)

// These bound the work on the server for one sample.
const (
	mostPlannedChanges = 60
	mostChanges        = 6
	mostBadSpecs       = 2
	mostCrashes        = 16
)

// failureReasons are the reasons with which an owner waits for nothing that a test lacks, such as a real pod.
var failureReasons = []string{
	apply.ReasonApplyFailed, apply.ReasonNameTaken, operator.ReasonRenderFailed, operator.ReasonObserveFailed,
}

// A lifecycle runs the controller for one sample.
type lifecycle struct {
	*verifier
	sample *sample
	// spreads says that the owner or its objects are not all in one namespace, so scenarios must take turns.
	spreads bool
	// These are what the sample's own run showed: whether the owner has a condition, its reason unless it got
	// ready, and how many writes its life took.
	reports  bool
	waitsFor string
	writes   int

	installing sync.Mutex
	installs   map[install]func() flat.Fields
}

// An install is one of two fresh installs of an owner.
type install struct {
	owner string
	twin  bool
}

// checkLifecycle runs the sample through its life, and then through changes and crashes.
func (v *verifier) checkLifecycle(s *sample) {
	l := &lifecycle{verifier: v, sample: s, spreads: v.spreads(s), reports: true}
	l.installs = map[install]func() flat.Fields{}
	if !l.checkPlainLife() {
		return
	}
	l.reportUnreachable()
	var checks []func()
	for _, x := range v.mostDiverse(s, l.changes(), mostChanges) {
		checks = append(checks, func() { l.checkChange(x) })
	}
	for _, x := range l.badSpecs() {
		checks = append(checks, func() { l.checkChange(x) })
	}
	changes := len(checks)
	for _, fault := range l.crashes() {
		checks = append(checks, func() { l.checkCrash(fault) })
	}
	if l.spreads {
		for _, check := range checks {
			check()
		}
	} else {
		inParallel(len(checks), func(i int) { checks[i]() })
	}
	v.t.Logf("%s: ran %d changes of the spec, and %d crashes in %d writes",
		nameOf(s.base.written), changes, len(checks)-changes, l.writes)
}

func (v *verifier) spreads(s *sample) bool {
	isElsewhere := func(obj client.Object) bool {
		return obj.GetNamespace() != "" && obj.GetNamespace() != offlineNamespace
	}
	isClusterScoped := func(obj *unstructured.Unstructured) bool {
		namespaced, err := v.server.Client.IsObjectNamespaced(obj)
		return err == nil && !namespaced
	}
	spreads := func(x *variant) bool {
		return slices.ContainsFunc(binding.AsObjects(x.objects), isElsewhere) ||
			slices.ContainsFunc(x.objects, isClusterScoped)
	}
	return !v.controller.For.Namespaced() || slices.ContainsFunc(s.inputs, isElsewhere) ||
		slices.ContainsFunc(s.all(), spreads)
}

// checkPlainLife installs the sample, plans every change of it, and deletes it. It returns false if it has
// found a bug that the other scenarios would find again.
func (l *lifecycle) checkPlainLife() (sound bool) {
	bug, what := l.live(l.sample.base, func(s *scenario) {
		ready := s.condition()
		l.reports = ready.Reason != ""
		if l.reports && !s.isReady() {
			l.waitsFor = ready.Reason
			l.t.Logf("%s does not get ready: %s: %s", nameOf(l.sample.base.written), ready.Reason, ready.Message)
		}
		l.planChanges(s)
	})
	if what == "" {
		return true
	}
	f := finding{bug: bug, what: what, owners: []map[string]any{l.sample.base.written}}
	l.report(f, func(owners []map[string]any) bool {
		again, _ := l.live(l.variantFor(owners[0]), func(*scenario) {})
		return again == bug
	})
	return false
}

// live installs an owner, calls atRest, and deletes the owner. what is empty if all went well.
func (l *lifecycle) live(x *variant, atRest func(*scenario)) (found bug, what string) {
	l.play("life", nil, func(s *scenario) {
		s.create(x.written)
		if slices.Contains(failureReasons, s.condition().Reason) && !s.await(s.isReady) {
			ready := s.condition()
			found, what = rendersInvalid, fmt.Sprintf("it stays at %s: %s", ready.Reason, ready.Message)
			return
		}
		found, what = restless, failureOf(s.t, s.manager.Quiet)
		if what != "" {
			return
		}
		atRest(s)
		found, what = leavesBehind, s.removalFault()
		l.writes = max(l.writes, len(s.manager.Requests(reconciletest.Write)))
	})
	return found, what
}

// removalFault deletes the owner, and returns "" if it and its objects go.
func (s *scenario) removalFault() string {
	if !s.remove() {
		finalizers := s.current().GetFinalizers()
		return fmt.Sprintf("the deleted owner keeps the finalizers %q. %s", finalizers, s.condition().Message)
	}
	if s.await(func() bool { return s.leftover() == nil }) {
		return ""
	}
	return describe(s.leftover()) + " outlives its owner"
}

// variantFor is for an owner that is known to be valid.
func (l *lifecycle) variantFor(owner map[string]any) *variant {
	return &variant{written: owner, admitted: owner, rendering: l.render(owner, l.sample.inputs)}
}

// fresh returns the state of a fresh install of x. It installs each owner only once, and its twin once.
func (l *lifecycle) fresh(x *variant, twin bool) flat.Fields {
	key := install{fmt.Sprint(x.admitted), twin}
	l.installing.Lock()
	if l.installs[key] == nil {
		l.installs[key] = sync.OnceValue(func() (state flat.Fields) {
			l.play("fresh install", nil, func(s *scenario) {
				s.create(x.written)
				state = s.restingState(x)
			})
			return state
		})
	}
	state := l.installs[key]
	l.installing.Unlock()
	return state()
}

// restingState waits until a further pass writes nothing.
func (s *scenario) restingState(x *variant) flat.Fields {
	s.await(s.isReady)
	s.await(func() bool {
		before := len(s.manager.Requests(reconciletest.Write))
		s.manager.Resync(s.t)
		return len(s.manager.Requests(reconciletest.Write)) == before
	})
	return s.state(x)
}

// An expectation is the state of a fresh install, with the state of its twin.
type expectation struct {
	variant    *variant
	want, twin flat.Fields
}

func (l *lifecycle) expect(x *variant) expectation {
	return expectation{variant: x, want: l.fresh(x, false), twin: l.fresh(x, true)}
}

// deviation returns "" once the scenario is where a fresh install ends. Otherwise it says what differs.
func (s *scenario) deviation(e expectation) (what string, at flat.Field) {
	var got flat.Fields
	var differing []flat.Field
	s.await(func() bool {
		got = s.state(e.variant)
		differing = flat.Beyond(got, e.want, e.twin)
		return len(differing) == 0
	})
	switch {
	case len(differing) == 0:
		return "", flat.Field{}
	case slices.Contains(differing, readyField) && !s.isReady():
		ready := s.condition()
		return fmt.Sprintf("it stays at %s: %s", ready.Reason, ready.Message), readyField
	}
	at = differing[0]
	if isSecret(at.Object) || e.want[at] != e.twin[at] {
		return at.String() + " is not as after a fresh install", at
	}
	return fmt.Sprintf("%s is %s, and after a fresh install %s", at, shown(got[at]), shown(e.want[at])), at
}

// failureOf returns what an assertion of the test kit would fail t with, or "".
func failureOf(t testing.TB, assertion func(testing.TB)) string {
	recorder := &failureRecorder{TB: t}
	var running sync.WaitGroup
	running.Go(func() { assertion(recorder) })
	running.Wait()
	return recorder.failure
}

type failureRecorder struct {
	testing.TB
	failure string
}

func (r *failureRecorder) Fatalf(format string, args ...any) {
	r.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}
