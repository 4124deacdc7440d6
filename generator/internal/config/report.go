package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Position is a place in the config, counted from 1.
type Position struct{ Line, Column int }

var start = Position{Line: 1, Column: 1}

// Report collects what one run has to say about a config.
type Report struct {
	file             string
	errors, warnings []remark
}

type remark struct {
	Position
	text string
}

// Errorf records a fault that fails the run.
func (r *Report) Errorf(at Position, format string, args ...any) {
	r.errors = append(r.errors, remark{at, fmt.Sprintf(format, args...)})
}

// Warnf records something that is allowed but probably not meant.
func (r *Report) Warnf(at Position, format string, args ...any) {
	r.warnings = append(r.warnings, remark{at, "warning: " + fmt.Sprintf(format, args...)})
}

// maxFaults is how many are worth printing.
const maxFaults = 100

// Err returns the faults, a line each in the order of the file, or nil.
func (r *Report) Err() error {
	if len(r.errors) == 0 {
		return nil
	}
	lines := r.lines(r.errors)
	if more := len(lines) - maxFaults; more > 0 {
		lines = append(lines[:maxFaults], fmt.Sprintf("and %d more faults", more))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// Warnings returns the warnings in the order of the file.
func (r *Report) Warnings() []string { return r.lines(r.warnings) }

func (r *Report) lines(remarks []remark) []string {
	sorted := slices.SortedFunc(slices.Values(remarks), func(a, b remark) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.text, b.text))
	})
	var lines []string
	// A fault in an anchored value is found again through each alias.
	for _, m := range slices.Compact(sorted) {
		lines = append(lines, fmt.Sprintf("%s:%d:%d: %s", r.file, m.Line, m.Column, m.text))
	}
	return lines
}
