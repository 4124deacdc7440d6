package tracker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
)

func TestSetIsForgottenWhenNoLoopWouldSayThatItsOwnerIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memories, set := New(Options{}), objecttest.Set()
		remembered := func() bool {
			m, err := memories.CheckOut(t.Context(), set)
			if err != nil {
				t.Fatal(err)
			}
			defer memories.CheckIn(m)
			known := len(m.Objects) > 0
			m.Objects[object.ID{Name: "member"}] = &Observed{}
			return known
		}
		remembered()
		time.Sleep(retention - time.Second)
		objecttest.Equal(t, "remembered while it is in use", remembered(), true)
		time.Sleep(retention + time.Second)
		objecttest.Equal(t, "remembered after that", remembered(), false)
	})
}
