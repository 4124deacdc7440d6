// Package limit keeps one rendering from using up the operator's memory, stack or time.
//
// An owner's values can run any template, so the limits are checked before the memory is taken.
package limit

import (
	"context"
	"fmt"
)

// The limits of one run of the templates.
const (
	maxSteps = 1_000_000
	maxBytes = 96 << 20
)

// A Budget counts what one run of the templates has used.
type Budget struct {
	// interrupted returns an error once the run should stop.
	interrupted  func() error
	steps, bytes int
}

// NewBudget returns a Budget that is used up when ctx ends, if not before.
func NewBudget(ctx context.Context) *Budget {
	return &Budget{interrupted: func() error { return context.Cause(ctx) }}
}

// Step counts an include, a turn of a loop or a generated value.
func (b *Budget) Step() error {
	b.steps++
	if b.steps > maxSteps {
		return fmt.Errorf("the templates take more than the limit of %d steps", maxSteps)
	}
	return b.interrupted()
}

// Spend counts memory that the templates take. Nothing is given back when it becomes garbage.
func (b *Budget) Spend(bytes int) error {
	b.bytes += min(max(bytes, 0), maxBytes+1)
	if b.bytes > maxBytes {
		return fmt.Errorf("the templates handle more than the limit of %d MiB of data", maxBytes>>20)
	}
	return b.interrupted()
}

// SpendOnOutput counts text that is printed. A buffer that grows holds its text twice.
func (b *Budget) SpendOnOutput(bytes int) error { return b.Spend(2 * min(bytes, maxBytes)) }

// SpendOnRead counts objects that were read from the cluster. A list may be larger than
// any value that can be printed, since templates usually loop over it.
func (b *Budget) SpendOnRead(found map[string]any) error {
	objects, isList := found["items"].([]any)
	if !isList {
		objects = []any{found}
	}
	for _, obj := range objects {
		size, _ := Measure(obj) // An object that is over a limit counts as far as it was measured.
		if err := b.Spend(size.Bytes()); err != nil {
			return err
		}
	}
	return b.Step()
}
