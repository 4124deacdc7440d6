// Package instrument rewrites templates so that they report what they are doing.
//
// Helm's engine lets a caller replace a function, but does not tell the function where it
// was called from, and cannot be stopped. A rewritten template gives the same output and
// has the same line numbers. It also names each call that makes up a value, and calls
// a [Trace] at each include, each turn of a loop, and before it prints a value.
package instrument

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// The functions that a rewritten template calls. No template may call them itself.
const (
	prefix    = "_trace"
	beginFile = prefix + "File"
	enter     = prefix + "Enter"
	enterText = prefix + "Text"
	leave     = prefix + "Leave"
	next      = prefix + "Next"
	spend     = prefix + "Spend"
	measure   = prefix + "Size"
	parsed    = prefix + "Document"
)

// A Rewriter rewrites templates. Its Generators are the functions that get the name of the call as a first argument.
type Rewriter struct{ Generators []string }

// File rewrites a file of a chart. If that does not parse it is returned as it is, for the engine to report.
func (r Rewriter) File(name, text string) (string, error) {
	if strings.HasPrefix(path.Base(name), "_") { // It only holds definitions.
		return r.rewrite(text, "")
	}
	return r.rewrite(text, name)
}

func (r Rewriter) rewrite(text, file string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	top, definitions := parse.New("\x00"), map[string]*parse.Tree{}
	top.Mode = parse.SkipFuncCheck
	if _, err := top.Parse(text, "", "", definitions); err != nil {
		return text, nil //nolint:nilerr // The engine fails on it too, and names the file.
	}
	delete(definitions, top.Name)
	byPosition := func(a, b *parse.Tree) int { return int(a.Root.Pos - b.Root.Pos) }
	pending := slices.SortedFunc(maps.Values(definitions), byPosition)

	out := newPrinter(text)
	defineUpTo := func(end parse.Pos) {
		for ; len(pending) > 0 && pending[0].Root.Pos < end; pending = pending[1:] {
			r.newWalker(out).definition(pending[0])
		}
	}
	if file != "" {
		out.action(0, beginFile+" $ "+strconv.Quote(file))
	}
	w := r.newWalker(out)
	for _, node := range top.Root.Nodes {
		defineUpTo(node.Position())
		w.node(node)
	}
	defineUpTo(parse.Pos(len(text) + 1))
	if file != "" {
		out.action(0, spend+" "+strconv.Itoa(textSize(top.Root)))
		out.action(0, leave+` ""`)
	}
	return out.String(), out.err
}

var (
	namedArgument    = regexp.MustCompile(`\(` + prefix + `\w+ "[^"]*" ([^()]*)\)`)
	measuredArgument = regexp.MustCompile(`\(([^()]*) \| ` + prefix + `\w+\)`)
	nextTurn         = regexp.MustCompile(`<` + next + ` [^>]*>`)
	addedWords       = regexp.MustCompile(
		` \| ` + prefix + `\w+|error calling ` + prefix + `\w+: |` + prefix + `\w+( "[^"]*")? ?| "[^" ]* [^" ]+ \d+"`)
)

// Conceal takes what the rewriting added out of the text of an error.
func Conceal(message string) string {
	message = nextTurn.ReplaceAllString(message, "<range>")
	message = namedArgument.ReplaceAllString(message, "$1")
	message = measuredArgument.ReplaceAllString(message, "$1")
	return addedWords.ReplaceAllString(message, "")
}
