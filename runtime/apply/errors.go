package apply

import (
	"errors"
	"fmt"
	"strings"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
)

var (
	// ErrEmptySet is returned by Apply for a set that applies nothing and would prune,
	// which is more often a bug than a wish.
	ErrEmptySet = decide.ErrEmptySet
	// ErrHookFailed is returned for as long as a hook's latest run has failed.
	ErrHookFailed = decide.ErrHookFailed
)

// A TakenError says that a desired object's name belongs to an object that is not
// the set's. Nothing was written to that object.
type TakenError struct {
	// Holder describes the object's owner. It is empty if the object has none.
	Holder string
}

func (e *TakenError) Error() string { return (*decide.TakenError)(e).Error() }

// An ObjectError is a failure of one object. It never holds a Secret's values.
type ObjectError struct {
	Object ID
	Err    error
}

func (e *ObjectError) Error() string { return e.Object.String() + ": " + e.Err.Error() }

func (e *ObjectError) Unwrap() error { return e.Err }

// exported returns the error of an object with public types in its chain.
func exported(err error) error {
	if taken, ok := errors.AsType[*decide.TakenError](err); ok {
		// A TakenError is always first in its text, and wraps nothing.
		return fmt.Errorf("%w%s", (*TakenError)(taken), strings.TrimPrefix(err.Error(), taken.Error()))
	}
	return err
}
