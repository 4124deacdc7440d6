package apply

import (
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
)

var (
	// ErrEmptySet is returned by Apply for an empty set that would prune, which is
	// more often a bug than a wish.
	ErrEmptySet = errors.New("the desired set is empty and would prune everything; call Delete if that is meant")
	// ErrHookFailed is returned for as long as a hook's latest run has failed.
	ErrHookFailed = errors.New("the hook failed")
)

// errReported ends a pass whose errors are all in the outcomes of its objects.
var errReported = errors.New("see the objects' errors")

// A TakenError says that a desired object's name belongs to an object that is not
// the set's. Nothing was written to that object. Its Holder field describes the
// object's owner, and is empty if there is none.
type TakenError = plan.TakenError

// An ObjectError is a failure of one object. It never holds a Secret's values.
type ObjectError struct {
	Object ID
	Err    error
}

func (e *ObjectError) Error() string { return e.Object.String() + ": " + e.Err.Error() }

func (e *ObjectError) Unwrap() error { return e.Err }

func isTerminal(err error) bool { return errors.Is(err, reconcile.TerminalError(nil)) }

// permanent marks an error that trying again cannot mend. Unlike
// reconcile.TerminalError, which it matches, it adds nothing to the text.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

func (permanent) Is(target error) bool { return isTerminal(target) }

// failures is like errors.Join, but is terminal only if every error in it is.
type failures struct{ errs []error }

func join(errs ...error) error {
	switch errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil || errors.Is(err, errReported) }); len(errs) {
	case 0:
		return nil
	case 1:
		return errs[0]
	}
	return &failures{errs}
}

func (f *failures) Error() string {
	texts := make([]string, len(f.errs))
	for i, err := range f.errs {
		texts[i] = err.Error()
	}
	return strings.Join(texts, "; ")
}

func (f *failures) Is(target error) bool {
	if isTerminal(target) {
		return !slices.ContainsFunc(f.errs, func(err error) bool { return !isTerminal(err) })
	}
	return errors.Is(errors.Join(f.errs...), target)
}

func (f *failures) As(target any) bool { return errors.As(errors.Join(f.errs...), target) }
