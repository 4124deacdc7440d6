package limit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The limits of the output of all templates together.
const (
	MaxObjects     = 2000
	MaxOutputText  = 16 << 20
	maxOutputItems = 250_000
)

// ErrTooManyObjects is the error for more than [MaxObjects].
var ErrTooManyObjects = fmt.Errorf("the output has more than the limit of %d objects", MaxObjects)

// CheckOutput returns an error if the files, which are YAML, are too large to parse.
func CheckOutput(files map[string]string) error {
	var total Size
	documents := 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for document := range strings.SplitSeq(files[name], "\n---") {
			size, err := MeasureDocument(document)
			if err != nil {
				return fmt.Errorf("%s: in its output, %w", name, err)
			}
			total.Items += size.Items
			total.Text += size.Text
			if strings.Contains(document, "kind") {
				documents++
			}
			switch {
			case total.Text > MaxOutputText:
				return fmt.Errorf("the output is larger than the limit of %d MiB", MaxOutputText>>20)
			case documents > MaxObjects:
				return ErrTooManyObjects
			case total.Items > maxOutputItems:
				return fmt.Errorf("the output has more than the limit of %d lines and items", maxOutputItems)
			}
		}
	}
	return nil
}
