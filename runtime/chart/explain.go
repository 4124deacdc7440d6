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
	// A column counts in the rewritten template, so it would mislead.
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
	hidden := hiddenTexts(standIns)

	// Only the two ends of a long message are searched, or many values and many errors would multiply.
	const searched = 2 * maxMessage
	if len(message) <= 2*searched {
		message = conceal(message, 0, len(message), hidden)
	} else {
		end := len(message)
		message = conceal(message, 0, searched, hidden) + " ... " + conceal(message, end-searched, end, hidden)
	}
	message = strings.Join(strings.Fields(message), " ")
	if len(message) > maxMessage {
		message = message[:maxMessage/2] + " ... " + message[len(message)-maxMessage/2:]
	}
	return strings.ToValidUTF8(message, "")
}

// A hiddenText is a text that no message may show.
type hiddenText struct{ text, standIn string }

// hiddenTexts returns each form in which a message may show the texts, longest first.
func hiddenTexts(standIns map[string]string) (hidden []hiddenText) {
	for text, standIn := range standIns {
		if len(text) < shortestSecret {
			continue
		}
		quoted := strconv.Quote(text)
		encoded := base64.StdEncoding.EncodeToString([]byte(text))
		forms := []string{encoded, quoted[1 : len(quoted)-1], text, strings.TrimSpace(text)}
		for _, form := range slices.Compact(forms) {
			if len(form) >= shortestSecret {
				hidden = append(hidden, hiddenText{form, standIn})
			}
		}
	}
	slices.SortFunc(hidden, func(a, b hiddenText) int {
		return cmp.Or(len(b.text)-len(a.text), strings.Compare(a.text, b.text), strings.Compare(b.standIn, a.standIn))
	})
	return hidden
}

// conceal returns message[from:to] with stand-ins, also for a hidden text that is only partly within those bounds.
func conceal(message string, from, to int, hidden []hiddenText) string {
	covered, standIns := make([]bool, to-from), map[int]string{}
	for _, h := range hidden {
		limit := min(len(message), to+len(h.text)-1)
		for at := max(0, from-len(h.text)+1); at < limit; {
			offset := strings.Index(message[at:limit], h.text)
			if offset < 0 {
				break
			}
			start, end := at+offset, at+offset+len(h.text)
			at = end
			if h.mayBeByChance(message[:start], message[end:]) {
				continue
			}
			start, end = max(start, from)-from, min(end, to)-from
			if !covered[start] {
				standIns[start] = h.standIn
			}
			for i := start; i < end; i++ {
				covered[i] = true
			}
		}
	}
	var shown strings.Builder
	for i, isCovered := range covered {
		shown.WriteString(standIns[i])
		if !isCovered {
			shown.WriteByte(message[from+i])
		}
	}
	return shown.String()
}

var (
	endsInWord   = regexp.MustCompile(`[\w./-]$`)
	startsInWord = regexp.MustCompile(`^([\w/-]|\.\S)`)
)

// mayBeByChance reports whether a short value is only a part of a word or a path, such as a file's name.
func (h hiddenText) mayBeByChance(before, after string) bool {
	const surelyNotByChance = 16
	if h.standIn == withheld || len(h.text) >= surelyNotByChance {
		return false
	}
	return endsInWord.MatchString(before[max(0, len(before)-1):]) ||
		startsInWord.MatchString(after[:min(2, len(after))])
}

// notePaths has each string in value stand for its path.
func notePaths(standIns map[string]string, path string, value any) {
	const maxPath = 200
	if len(path) > maxPath {
		path = "..." + path[len(path)-maxPath/2:]
	}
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
