package preview

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/invalid"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

func failing(errs map[string]error) Forecast {
	f := Forecast{Err: errors.New("some objects failed")}
	for name, err := range errs {
		f.Objects = append(f.Objects, apply.Outcome{ID: apply.ID{Kind: "Service", Name: name}, Err: err})
	}
	return f
}

func TestOnlyANewFaultOfTheSpecIsRefused(t *testing.T) {
	bad, passing := invalid.Mark(errors.New("bad")), errors.New("timed out")
	for _, test := range []struct {
		name          string
		before, after Forecast
		want          string
	}{
		{name: "no failure"},
		{name: "a terminal error", after: Forecast{Err: terminal.Mark(errors.New("never"))}, want: "never"},
		{name: "an error that may pass", after: Forecast{Err: passing}},
		{name: "a fault while an input is lacking", after: Forecast{Err: bad, Doubtful: true}},
		{name: "a fault that was there", before: Forecast{Err: bad}, after: Forecast{Err: bad}},
		{name: "a fault that was in doubt", before: Forecast{Err: bad, Doubtful: true}, after: Forecast{Err: bad}},
		{name: "a failed hook", after: failing(map[string]error{"a": terminal.Mark(apply.ErrHookFailed)})},
		{
			name:  "a fault beside an error that may pass",
			after: failing(map[string]error{"a": passing, "b": bad}), want: "Service b: bad",
		},
		{
			name:   "a second fault",
			before: failing(map[string]error{"a": bad}), after: failing(map[string]error{"a": bad, "b": bad}),
			want: "Service b: bad",
		},
	} {
		got := ""
		if err := test.after.NewFaults(test.before); err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s: the refusal is %q, want %q", test.name, got, test.want)
		}
	}
}

func TestWarningsNameWhatRestartsOrGoes(t *testing.T) {
	id := apply.ID{Kind: "Deployment", Name: "web"}
	for _, test := range []struct {
		outcome apply.Outcome
		want    []string
	}{
		{apply.Outcome{ID: id, Action: apply.Updated}, nil},
		{apply.Outcome{ID: id, Action: apply.Released}, nil},
		{apply.Outcome{ID: id, Action: apply.Recreated, Hook: apply.PreSync}, nil},
		{apply.Outcome{ID: id, Action: apply.Updated, RestartsPods: true}, []string{"the pods of Deployment web will restart"}},
		{apply.Outcome{ID: id, Action: apply.Recreated}, []string{"Deployment web will be deleted and created again"}},
		{apply.Outcome{ID: id, Action: apply.Deleted}, []string{"Deployment web will be deleted"}},
	} {
		if got := (Forecast{Objects: []apply.Outcome{test.outcome, test.outcome}}).Warnings(); !slices.Equal(got, test.want) {
			t.Errorf("%+v gives %q, want %q", test.outcome, got, test.want)
		}
	}

	var many Forecast
	for i := range 100 {
		many.Objects = append(many.Objects, apply.Outcome{ID: apply.ID{Name: fmt.Sprint(i)}, Action: apply.Deleted})
	}
	if got := many.Warnings(); len(got) != 9 || got[8] != "and 92 more" {
		t.Errorf("100 deletions give %q", got)
	}
}
