package instrument

import (
	"bytes"
	"slices"
	"strings"
	"text/template/parse"
)

// A printer writes a template in which each action is on the line where the source had it.
type printer struct {
	bytes.Buffer
	// lineEnds are the offsets of the source's line ends, and written counts those in the buffer.
	lineEnds []int
	written  int
	// err says why the template cannot be rewritten.
	err error
}

func newPrinter(source string) *printer {
	p := &printer{}
	for i := range len(source) {
		if source[i] == '\n' {
			p.lineEnds = append(p.lineEnds, i)
		}
	}
	return p
}

func (p *printer) text(text []byte) {
	if p.endsInBrace() && bytes.HasPrefix(text, []byte("{")) {
		p.action(0, `""`)
	}
	p.written += bytes.Count(text, []byte("\n"))
	p.Write(text)
}

// action makes up for comments and trimmed space with line ends inside the braces, which print nothing.
func (p *printer) action(at parse.Pos, action string) {
	opening := "{{ "
	if p.endsInBrace() {
		opening = " {{- "
	}
	before, _ := slices.BinarySearch(p.lineEnds, int(at))
	action = strings.Repeat("\n", max(0, before-p.written)) + action
	p.written += strings.Count(action, "\n")
	p.WriteString(opening + action + " }}")
}

func (p *printer) endsInBrace() bool { return bytes.HasSuffix(p.Bytes(), []byte("{")) }
