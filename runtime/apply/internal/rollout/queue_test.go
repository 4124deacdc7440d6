package rollout_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/rollout"
)

// A bench is a queue with one place for each cause, and the cluster that it sees.
type bench struct {
	*rollout.Queue
	marked []decide.MarkedWorkload
	woken  chan string
}

func newBench() *bench {
	b := &bench{woken: make(chan string, 10)}
	b.Queue = rollout.New(rollout.Options{
		Pacing: decide.Pacing{Limit: 1},
		Marked: func() []decide.MarkedWorkload { return append([]decide.MarkedWorkload(nil), b.marked...) },
		Wake:   func(owner object.ID) { b.woken <- owner.Name },
		Report: func(int, int) {},
	})
	return b
}

func setOf(owner string) ownership.Set {
	return ownership.NewSet(objecttest.Set().Manager, "", ownership.Owner{ID: object.ID{Kind: "Widget", Name: owner}})
}

func (b *bench) admits(owner string, cause decide.Cause) bool {
	_, granted := b.Admit(setOf(owner), cause, nil)
	return granted
}

func (b *bench) takeWoken() (owners []string) {
	for len(b.woken) > 0 {
		owners = append(owners, <-b.woken)
	}
	return owners
}

func TestFreedPlaceWakesOneOwnerOfItsCauseAndThenTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench()
		admitted := []bool{
			b.admits("a", decide.Build), b.admits("x", "input"), b.admits("y", "input"),
			b.admits("b", decide.Build), b.admits("c", decide.Build),
		}
		objecttest.Equal(t, "admitted", admitted, []bool{true, true, false, false, false})
		b.Release(setOf("a"), false)
		objecttest.Equal(t, "woken", b.takeWoken(), []string{"b"})
		time.Sleep(time.Minute)
		objecttest.Equal(t, "woken when b does not ask", b.takeWoken(), []string{"c"})
	})
}

func TestReservationEndsWithAReconcileThatDoesNotAttendToIt(t *testing.T) {
	b := newBench()
	b.admits("a", decide.Build)
	b.admits("b", decide.Build)
	b.EndReconcile(setOf("a").Owner.ID, nil)
	objecttest.Equal(t, "woken after the reconcile that took the place", b.takeWoken(), nil)
	b.EndReconcile(setOf("a").Owner.ID, nil)
	objecttest.Equal(t, "woken after the next", b.takeWoken(), []string{"b"})
}

func TestHolderIsCheckedOnceUnlessItsDeletionOvertakesTheAnswer(t *testing.T) {
	b, holder := newBench(), setOf("a").Owner.ID
	b.marked = []decide.MarkedWorkload{{Place: decide.Place{Owner: holder}}}
	asked := 0
	check := func(lives bool, meanwhile func()) {
		_, err := b.CheckOwners(nil, func(object.ID) (bool, error) {
			asked++
			meanwhile()
			return lives, nil
		})
		objecttest.Equal(t, "error", err, nil)
	}
	check(true, func() {})
	check(true, func() {})
	objecttest.Equal(t, "questions", asked, 1)
	objecttest.Equal(t, "admitted", b.admits("b", decide.Build), false)

	b.Doubt(holder)
	objecttest.Equal(t, "woken", b.takeWoken(), []string{"b"})
	check(true, func() { b.Forget(holder) })
	check(false, func() {})
	objecttest.Equal(t, "admitted once the holder is gone", b.admits("b", decide.Build), true)
}
