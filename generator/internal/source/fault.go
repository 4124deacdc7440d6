package source

import (
	"cmp"
	"errors"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
)

// Fault is something wrong at a place in a Go file, whose path is absolute.
type Fault struct {
	token.Position
	Message string
}

// Faults are the faults of one run, in any order.
type Faults []Fault

// Addf records a fault.
func (f *Faults) Addf(at token.Position, format string, args ...any) {
	*f = append(*f, Fault{at, fmt.Sprintf(format, args...)})
}

// Lines returns a line for each fault, in the order of the files.
func (f Faults) Lines() []string {
	var lines []string
	for _, fault := range slices.SortedFunc(slices.Values(f), func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.Filename, b.Filename), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column),
			cmp.Compare(a.Message, b.Message))
	}) {
		fault.Filename = disk.Display(fault.Filename)
		lines = append(lines, fmt.Sprintf("%s: %s", fault.Position, fault.Message))
	}
	return slices.Compact(lines)
}

// Err returns the lines as an error, or nil if there are none.
func (f Faults) Err() error {
	if len(f) == 0 {
		return nil
	}
	return errors.New(strings.Join(f.Lines(), "\n"))
}
