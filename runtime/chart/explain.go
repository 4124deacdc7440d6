package chart

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/instrument"
)

const (
	withheld = "(withheld)"
	// shortestSecret is the length below which a string would be found in most messages by chance.
	shortestSecret = 4
	// maxMessage leaves room in a condition. A template that calls itself gives a line for each level.
	maxMessage = 2000
)

var (
	// Columns are those of the rewritten template.
	column = regexp.MustCompile(`(\.\w+:\d+):\d+`)
	// tpl quotes its whole text, and a schema the value that does not fit.
	quotedText   = regexp.MustCompile(`(execution for|cannot parse template) "(\\.|[^"\\])*"`)
	quotedByRule = regexp.MustCompile(`(?m)(at '[^']*': )'.*' (?:(does not match pattern .*)|(is not valid [\w-]+).*)$`)
)

// explain returns the text of an error in templates or values, on one line. It ends up in the owner's
// status, so it shows no secret, and none of the values, which a renderer may have taken from a Secret.
func explain(err error, values map[string]any, secrets []string) string {
	message := quotedText.ReplaceAllString(err.Error(), "$1 its text")
	message = quotedByRule.ReplaceAllString(message, "${1}the value $2$3")
	message = column.ReplaceAllString(instrument.Conceal(message), "$1")

	standIns := map[string]string{}
	notePaths(standIns, ".Values", values)
	for _, secret := range secrets {
		standIns[secret] = withheld
	}
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, text := range slices.SortedFunc(maps.Keys(standIns), longestFirst) {
		if len(text) < shortestSecret {
			break
		}
		quoted := strconv.Quote(text)
		for _, form := range []string{base64.StdEncoding.EncodeToString([]byte(text)), quoted[1 : len(quoted)-1], text, strings.TrimSpace(text)} {
			message = replace(message, form, standIns[text])
		}
	}

	message = strings.Join(strings.Fields(message), " ")
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage/2]+" ... "+message[len(message)-maxMessage/2:], "")
	}
	return message
}

// replace leaves a short value alone where it is only part of a word or a path, such as a file's name.
func replace(message, text, standIn string) string {
	const surelyNotByChance = 16
	switch {
	case len(text) < shortestSecret || !strings.Contains(message, text):
		return message
	case standIn == withheld || len(text) >= surelyNotByChance:
		return strings.ReplaceAll(message, text, standIn)
	}
	alone := regexp.MustCompile(`(^|[^\w./-])` + regexp.QuoteMeta(text) + `($|[^\w./-]|\.\s|\.$)`)
	return alone.ReplaceAllString(message, "${1}"+strings.ReplaceAll(standIn, "$", "$$")+"${2}")
}

// notePaths has each string in value stand for its path.
func notePaths(standIns map[string]string, path string, value any) {
	switch value := value.(type) {
	case string:
		standIns[value] = "(" + path + ")"
	case []any:
		for i, item := range value {
			notePaths(standIns, fmt.Sprintf("%s[%d]", path, i), item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			notePaths(standIns, path+"."+key, value[key])
		}
	}
}
