package generated

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// A span is a part of a field's text that comes from one call.
type span struct {
	// call is the key of the call.
	call       string
	field      Field
	start, end int
	// part says which of a certificate's two texts the span shows.
	part string
	// form is nil if the span does not show the value itself, but a hash of it, say.
	form *form
}

// occurrences returns the bounds of each occurrence of shown in text, or of the PEM block around it.
func occurrences(text, shown string, inPEM bool) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for from := 0; strings.Contains(text[from:], shown); {
			start := from + strings.Index(text[from:], shown)
			from = start + len(shown)
			end := from
			if begin := strings.LastIndex(text[:start], "-----BEGIN "); inPEM && begin >= 0 {
				start, end = begin, max(end, begin+len(pemBlock.FindString(text[begin:])))
			}
			if !yield(start, end) {
				return
			}
		}
	}
}

// differences returns the part of each line of text that other does not have.
func differences(text, other string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		lines, otherLines := strings.SplitAfter(text, "\n"), strings.SplitAfter(other, "\n")
		if len(lines) != len(otherLines) {
			yield(0, len(text))
			return
		}
		offset := 0
		for i, line := range lines {
			start, end := difference(line, otherLines[i])
			if start < end && !yield(offset+start, offset+end) {
				return
			}
			offset += len(line)
		}
	}
}

// A layout is the text of a field with stand-ins, and says where those are.
type layout struct {
	text string
	// spans are in order, and do not overlap.
	spans []*span
}

func (l *layout) add(s *span) {
	at, overlaps := l.indexOf(s)
	if !overlaps {
		l.spans = slices.Insert(l.spans, at, s)
	}
}

func (l *layout) indexOf(s *span) (int, bool) {
	return slices.BinarySearchFunc(l.spans, s, func(a, b *span) int {
		switch {
		case a.end <= b.start:
			return -1
		case b.end <= a.start:
			return 1
		}
		return 0
	})
}

func (l *layout) isWhole(s *span) bool {
	return strings.TrimSpace(l.text[:s.start]) == "" && strings.TrimSpace(l.text[s.end:]) == ""
}

// between returns the pieces of text[start:end] that no span covers, with one piece before and after each span.
func (l *layout) between(start, end int) (pieces []string, spans []*span) {
	first, _ := l.indexOf(&span{start: start, end: start + 1})
	for _, s := range l.spans[first:] {
		if s.end > end {
			break
		}
		pieces, spans = append(pieces, l.text[start:max(start, s.start)]), append(spans, s)
		start = s.end
	}
	return append(pieces, l.text[start:end]), spans
}

// contextLines are how many lines before the value's own line each hash of [Use.Context] covers.
var contextLines = []int{0, 1, 2, 4, 8}

var lastWord = regexp.MustCompile(`([\w.-]*\w)\W*$`)

func (l *layout) describe(s *span) Use {
	use := Use{Field: s.field}
	if l.isWhole(s) {
		return use
	}
	use.Index, _ = l.indexOf(s)
	use.Others = len(l.spans) - 1
	const reach, labelReach, hashLength = 1000, 60, 6
	pieces, _ := l.between(max(0, s.start-reach), s.start)
	lines := strings.Split(strings.Join(pieces, "*"), "\n")
	ownLine := lines[len(lines)-1]
	if word := lastWord.FindStringSubmatch(ownLine[max(0, len(ownLine)-labelReach):]); word != nil {
		use.Label = word[1]
	}
	for _, count := range contextLines {
		before := lines[max(0, len(lines)-1-count):]
		words := strings.Fields(strings.Join(before, " "))
		use.Context = append(use.Context, hash(strings.Join(words, " "))[:hashLength])
	}
	return use
}

// read returns what other, which is another version of the field, has in the place of s.
func (l *layout) read(s *span, other string) (text string, ok bool) {
	switch {
	case isPEM(l.text[s.start:]):
		return l.readPEM(s, other)
	case l.isWhole(s):
		return strings.TrimSuffix(strings.TrimPrefix(other, l.text[:s.start]), l.text[s.end:]), other != ""
	}
	start, end := lineAround(l.text, s.start)
	pieces, spans := l.between(start, end)
	group := slices.IndexFunc(spans, func(other *span) bool { return other.start == s.start })
	if group < 0 {
		return "", false
	}
	// The lines that are alike but for their values are paired, if both texts have equally many.
	for _, sameLength := range []bool{true, false} {
		shape, err := shapeOf(pieces, spans, sameLength)
		if err != nil { // The line is not text.
			return "", false
		}
		ours, theirs := shape.FindAllStringIndex(l.text, -1), shape.FindAllStringSubmatch(other, -1)
		at := slices.IndexFunc(ours, func(bounds []int) bool { return bounds[0] == start })
		if at >= 0 && len(ours) == len(theirs) {
			return theirs[at][group+1], true
		}
	}
	return "", false
}

func shapeOf(pieces []string, spans []*span, sameLength bool) (*regexp.Regexp, error) {
	var pattern strings.Builder
	pattern.WriteString("(?m)^" + regexp.QuoteMeta(pieces[0]))
	for i, s := range spans {
		value := `\S+?`
		if sameLength {
			value = strings.Repeat(".", s.end-s.start)
		}
		pattern.WriteString("(" + value + ")" + regexp.QuoteMeta(pieces[i+1]))
	}
	return regexp.Compile(pattern.String() + "$")
}

// readPEM returns the block as other has it, which may be indented.
func (l *layout) readPEM(s *span, other string) (text string, ok bool) {
	ours, theirs := pemBlock.FindAllStringIndex(l.text, -1), pemBlock.FindAllString(other, -1)
	at := slices.IndexFunc(ours, func(bounds []int) bool { return bounds[0] == s.start })
	if at < 0 || len(ours) != len(theirs) {
		return "", false
	}
	return theirs[at], true
}

// lacksALineOf reports whether other has a line that is not one of the layout's, whatever values that shows.
func (l *layout) lacksALineOf(other string) bool {
	for _, s := range l.spans {
		if text, ok := l.read(s, other); ok {
			other = strings.Replace(other, text, l.text[s.start:s.end], 1)
		}
	}
	ours := strings.Split(l.text, "\n")
	for line := range strings.SplitSeq(other, "\n") {
		if line != "" && !slices.Contains(ours, line) {
			return true
		}
	}
	return false
}
