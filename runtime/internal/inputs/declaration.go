package inputs

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// A Declaration is what codegen.yaml lets a declared controller read.
type Declaration struct {
	// Owner is the kind that the controller is for.
	Owner    string
	Readable []schema.GroupKind
	// ClusterScoped are the declared kinds that are known to have no namespace.
	ClusterScoped []schema.GroupKind
}

// Declare says that the pass belongs to a declared controller.
func (in *Inputs) Declare(declaration *Declaration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.declaration = declaration
}

func (in *Inputs) declared() *Declaration {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.declaration
}

// CheckDeclared returns the remedy if the generated role does not let the controller read kind. A
// developer who has all rights would otherwise not see the mistake. A plain loop declares nothing.
func (in *Inputs) CheckDeclared(kind schema.GroupKind) error {
	d := in.declared()
	if d == nil || slices.Contains(d.Readable, kind) {
		return nil
	}
	return terminal.Mark(fmt.Errorf("add %s to `reads` of %s in codegen.yaml, and generate again", kind, d.Owner))
}

// A missingError is a declared controller's NotFound. Unlike any other NotFound, it needs
// no retry, since the object wakes its reader when it appears.
type missingError struct {
	id       objectID
	notFound error
}

func (e *missingError) Error() string { return e.id.String() + " does not exist" }
func (e *missingError) Unwrap() error { return e.notFound }

// IsMissing reports whether err tells of a declared controller's missing inputs, and of nothing else.
func IsMissing(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		switch err := err.(type) { //nolint:errorlint // errors.As is content with one of several joined errors.
		case *missingError:
			return true
		case interface{ Unwrap() []error }:
			return !slices.ContainsFunc(err.Unwrap(), func(err error) bool { return !IsMissing(err) })
		}
	}
	return false
}
