package convert

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// decodeCommon decodes valid JSON as apimachinery does, in a quarter of the time. It
// gives up on whatever is rare, such as invalid UTF-8, which is then left to apimachinery.
//
// The keys of the result share the memory of text. Its values do not, since callers keep some.
func decodeCommon(text string) (content map[string]any, ok bool) {
	d := decoder{rest: text}
	content, ok = d.value(0).(map[string]any)
	return content, ok && !d.gaveUp && d.peek() == 0 && utf8.ValidString(text)
}

// deepest is the nesting from which a value is left to the library, which has a limit and finds cycles.
const deepest = 100

type decoder struct {
	rest   string
	gaveUp bool
}

func (d *decoder) giveUp() { d.rest, d.gaveUp = "", true }

// peek returns the first byte of the next token, or 0 at the end. In valid JSON, separators say nothing new.
func (d *decoder) peek() byte {
	for i := range len(d.rest) {
		if next := d.rest[i]; next > ' ' && next != ',' && next != ':' {
			d.rest = d.rest[i:]
			return next
		}
	}
	return 0
}

// closes reports whether the object or list is at its end, which it then passes.
func (d *decoder) closes(bracket byte) bool {
	switch d.peek() {
	case bracket:
		d.rest = d.rest[1:]
	case 0:
		d.giveUp()
	default:
		return false
	}
	return true
}

func (d *decoder) value(depth int) any {
	switch next := d.peek(); {
	case depth > deepest:
		d.giveUp()
		return nil
	case next == '"':
		return strings.Clone(d.text())
	case next == '{':
		fields := map[string]any{}
		for d.rest = d.rest[1:]; !d.closes('}'); {
			key := d.text()
			fields[key] = d.value(depth + 1)
		}
		return fields
	case next == '[':
		items := []any{}
		for d.rest = d.rest[1:]; !d.closes(']'); {
			items = append(items, d.value(depth+1))
		}
		return items
	}
	return d.scalar()
}

func (d *decoder) scalar() any {
	word := d.rest[:max(strings.IndexAny(d.rest, ",}] \t\r\n"), 0)]
	switch d.rest = d.rest[len(word):]; word {
	case "null":
		return nil
	case "true", "false":
		return word == "true"
	}
	if whole, err := strconv.ParseInt(word, 10, 64); err == nil {
		return whole
	}
	number, err := strconv.ParseFloat(word, 64)
	if err != nil {
		d.giveUp()
	}
	return number
}

func (d *decoder) text() string {
	rest, quoted := strings.CutPrefix(d.rest, `"`)
	end := strings.IndexByte(rest, '"')
	switch {
	case !quoted || end < 0:
		d.giveUp()
		return ""
	case strings.IndexByte(rest[:end], '\\') >= 0:
		return d.escapedText(rest)
	}
	d.rest = rest[end+1:]
	return rest[:end]
}

// escapedText gives up on the escapes that JSON has and Go lacks: that of a slash, and surrogate pairs.
func (d *decoder) escapedText(rest string) string {
	text := make([]byte, 0, 256)
	for i := 0; i < len(rest); i++ {
		switch rest[i] {
		case '"':
			d.rest = rest[i+1:]
			return string(append(text, rest[:i]...))
		case '\\':
			char, _, tail, _ := strconv.UnquoteChar(rest[i:], '"') // After an error there is no tail.
			text, rest, i = utf8.AppendRune(append(text, rest[:i]...), char), tail, -1
		}
	}
	d.giveUp()
	return ""
}
