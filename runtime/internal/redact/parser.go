package redact

import (
	"errors"
	"regexp"
	"strings"
)

// Withheld stands in an error for a value that may be secret.
const Withheld = "(withheld)"

// The YAML and JSON parsers quote values in these ways.
var quotedValue = regexp.MustCompile(
	"(?s)`.*`|anchor '.*'|invalid map key: .*|, (key|value): .*|invalid character '.+?'|number \\S+")

// ParserError returns an error of the YAML or JSON parser without the values that it quotes, which may be a Secret's.
func ParserError(err error) error {
	return errors.New(quotedValue.ReplaceAllStringFunc(err.Error(), func(quote string) string {
		if i := strings.IndexAny(quote, "`':0123456789"); i >= 0 {
			quote = quote[:i]
		}
		return quote + Withheld
	}))
}
