package manifest

import (
	"fmt"
	"strings"
)

// A value takes two bytes to write and hundreds to parse, so the size of the text does not bound the memory.
const (
	// separatorLimit bounds what parsing one document takes. The server stores no object near it.
	separatorLimit = 400_000
	// valueLimit bounds what all the decoded objects take.
	valueLimit = 5_000_000
	// mapWeight is how many other values fit in the memory of the smallest map.
	mapWeight = 10
)

var (
	errTooManySeparators = fmt.Errorf("it has more than the limit of %d commas, colons, dashes and brackets: "+
		"if it is a list of objects, put --- between them", separatorLimit)
	errTooManyValues = fmt.Errorf("the manifests hold more than the limit of %d values, counting a map as %d",
		valueLimit, mapWeight)
)

// checkSeparators counts, without parsing, the characters that can start a value. It skips
// strings only if text is JSON, since in YAML it takes a parser to tell where they end.
func checkSeparators(text []byte, isJSON bool) error {
	count, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case isJSON && c == '"':
			quoted = !quoted
		case !quoted && strings.IndexByte(",:-?[{", c) >= 0:
			count++
		}
	}
	if count > separatorLimit {
		return errTooManySeparators
	}
	return nil
}

// weight counts the values in decoded JSON.
func weight(value any) int {
	total := 1
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			total += weight(item)
		}
	case map[string]any:
		total = mapWeight
		for _, field := range value {
			total += weight(field)
		}
	}
	return total
}
