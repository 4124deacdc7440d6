package terminal_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

func TestAnErrorIsTerminalOnlyIfEveryFailureIs(t *testing.T) {
	plain, marked, theirs := errors.New("plain"), terminal.Mark(errors.New("marked")), reconcile.TerminalError(errors.New("theirs"))
	for name, test := range map[string]struct {
		err  error
		want bool
	}{
		"nil":                       {nil, false},
		"plain":                     {plain, false},
		"marked":                    {marked, true},
		"controller-runtime's":      {theirs, true},
		"wrapped":                   {fmt.Errorf("doing: %w", marked), true},
		"Join of all":               {terminal.Join(marked, nil, theirs), true},
		"Join of some":              {terminal.Join(marked, plain), false},
		"errors.Join of all":        {errors.Join(marked, theirs), true},
		"errors.Join of some":       {errors.Join(theirs, plain), false},
		"two %w":                    {fmt.Errorf("%w and %w", plain, marked), false},
		"some, nested":              {terminal.Join(marked, errors.Join(marked, plain)), false},
		"some, marked as one whole": {terminal.Mark(errors.Join(marked, plain)), true},
	} {
		t.Run(name, func(t *testing.T) {
			if got := terminal.Is(test.err); got != test.want {
				t.Errorf("Is = %t, want %t", got, test.want)
			}
			handed := terminal.ForController(test.err)
			if got := errors.Is(handed, reconcile.TerminalError(nil)); got != test.want {
				t.Errorf("the controller sees terminal = %t, want %t", got, test.want)
			}
			if fmt.Sprint(handed) != fmt.Sprint(test.err) {
				t.Errorf("ForController changed the text to %q", handed)
			}
		})
	}
}

func TestTextAndCausesAreKept(t *testing.T) {
	if err := terminal.Join(terminal.Mark(nil), nil); err != nil {
		t.Errorf("got %v from nils", err)
	}
	cause := &fs.PathError{Op: "open", Path: "a", Err: fs.ErrNotExist}
	err := terminal.Join(terminal.Mark(io.EOF), nil, cause)
	if want := "EOF; open a: file does not exist"; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	if got, _ := errors.AsType[*fs.PathError](err); got != cause || !errors.Is(err, io.EOF) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a cause of %q is hidden", err)
	}
	if errors.Is(err, reconcile.TerminalError(nil)) {
		t.Error("a partly terminal error matches TerminalError")
	}
	if other := terminal.Mark(io.ErrClosedPipe); errors.Is(terminal.Mark(io.EOF), other) {
		t.Error("one marked error matches another")
	}
}
