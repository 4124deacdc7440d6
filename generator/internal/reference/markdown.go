package reference

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

var (
	// markup is what has a meaning inside a line, to Markdown or to the template engines of site generators.
	markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&~${}]")
	// blockStart is what begins a heading, a list or a rule, at the start of a line.
	blockStart = regexp.MustCompile(`^(\d*)([-+#.)=|])`)
	blankLines = regexp.MustCompile(`\n\s*\n`)
	lineEnds   = regexp.MustCompile(`\s*[\n\r]\s*`)
)

// text returns a single line of Markdown that shows s as it is.
func text(s string) string {
	paragraphs := blankLines.Split(strings.TrimSpace(s), -1)
	for i, p := range paragraphs {
		paragraphs[i] = markup.ReplaceAllString(strings.Join(strings.Fields(p), " "), `\$0`)
	}
	return strings.Join(paragraphs, "<br><br>")
}

// paragraph is text for the start of a line.
func paragraph(s string) string { return blockStart.ReplaceAllString(text(s), `$1\$2`) }

// code returns a code span on a single line, with a fence that s cannot close.
func code(s string) string {
	s = lineEnds.ReplaceAllString(s, " ")
	fence := "`"
	for strings.Contains(s, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		s = " " + s + " "
	}
	return fence + s + fence
}

// value shows JSON without the escapes that encoding/json gives to <, > and &.
func value(v apiextensionsv1.JSON) string {
	var decoded any
	decoder := json.NewDecoder(bytes.NewReader(v.Raw))
	decoder.UseNumber()
	var plain strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if decoder.Decode(&decoded) != nil || encoder.Encode(decoded) != nil {
		return code(string(v.Raw))
	}
	return code(strings.TrimSpace(plain.String()))
}

// row escapes each pipe, which ends a cell even inside a code span.
func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

// anchor returns the name by which GitHub links to a heading of a kind, a group and a version.
func anchor(heading string) string {
	return strings.NewReplacer(" ", "-", ".", "", "/", "").Replace(strings.ToLower(heading))
}
