// Package suggest finds the word that a user probably meant.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Hint ends a message about an unknown word. It proposes the nearest choice or,
// if none is near, lists them all.
func Hint(word string, choices []string) string {
	if nearest, ok := Nearest(word, choices); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "choose from " + strings.Join(choices, ", ")
}

// Nearest returns the first of the choices that are the fewest edits from word,
// ignoring case, unless even that one differs in more than about a third.
func Nearest(word string, choices []string) (nearest string, ok bool) {
	fewest := len(word)
	for _, choice := range choices {
		allowed := max(2, len(choice)/3)
		if len(word) > len(choice)+allowed {
			continue
		}
		edits := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice))
		if edits <= allowed && edits < fewest {
			nearest, fewest, ok = choice, edits, true
		}
	}
	return nearest, ok
}

// Typo is [Nearest] for where unknown words are allowed: the choice is at most two edits away.
func Typo(word string, choices []string) (nearest string, ok bool) {
	nearest, ok = Nearest(word, choices)
	return nearest, ok && levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(nearest)) <= 2
}
