package generated

import (
	"encoding/base64"
	"math/rand/v2"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var pemBlock = regexp.MustCompile(`(?s)-----BEGIN .*?-----END [A-Z ]+-----`)

func isPEM(text string) bool { return strings.HasPrefix(text, "-----BEGIN ") }

// A form is a way in which templates commonly show a value.
type form struct {
	show func(value string) string
	// read returns a value that is shown as text.
	read func(text string) string
}

// shows reports whether text is some value in this form. No function makes a value that is not printable.
func (f *form) shows(text string) bool {
	value := f.read(text)
	isUnprintable := func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) && r != '\n' }
	return f.show(value) == text && !strings.ContainsFunc(value, isUnprintable)
}

func unchanged(text string) string { return text }

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// decode returns "" if text is not base64.
func decode(text string) string {
	plain, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return ""
	}
	return string(plain)
}

// forms begin with those that lose nothing of the value.
var forms = []*form{
	{unchanged, unchanged}, {encode, decode}, {decode, encode},
	{strings.ToLower, unchanged}, {strings.ToUpper, unchanged},
}

// standInFor returns a text of the same shape that no live object holds.
func standInFor(function, text string) string {
	const bcryptHashLength = 31
	switch {
	case isPEM(text): // Parsers pass over a header, so the certificate or key still works.
		return strings.Replace(text, "\n", "\nStand-In: "+scramble(strings.Repeat("x", 64))+"\n", 1)
	case function == "bcrypt" || function == "htpasswd":
		saltEnd := max(0, len(text)-bcryptHashLength)
		return text[:saltEnd] + scramble(text[saltEnd:])
	case function == "randInt": // Only the last digit changes, so that it stays a number of that size.
		return text[:len(text)-1] + scramble(text[len(text)-1:])
	case strings.HasSuffix(text, "=") && decode(text) != "":
		return encode(decode(scramble(text)))
	}
	return scramble(text)
}

// scramble replaces each letter and digit with another of its class.
func scramble(text string) string {
	classes := []string{"0123456789", "abcdef", "ghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"}
	return strings.Map(func(r rune) rune {
		for _, class := range classes {
			if at := strings.IndexRune(class, r); at >= 0 {
				return rune(class[(at+1+rand.IntN(len(class)-1))%len(class)]) //nolint:gosec // It is never written.
			}
		}
		return r
	}, text)
}

// excerpt returns what identifies a text: all of it or, for a certificate or key,
// the last of its longest lines, which indenting leaves as it is.
func excerpt(text string) string {
	if !isPEM(text) {
		return text
	}
	longest := ""
	for line := range strings.SplitSeq(text, "\n") {
		line = strings.TrimSpace(line)
		if len(line) >= len(longest) {
			longest = line
		}
	}
	return longest
}

// difference returns the part of text that is left without the beginning and the end that other has too.
func difference(text, other string) (start, end int) {
	shorter := min(len(text), len(other))
	for start < shorter && text[start] == other[start] {
		start++
	}
	same := 0
	for same < shorter-start && text[len(text)-1-same] == other[len(other)-1-same] {
		same++
	}
	return start, len(text) - same
}

// wholeWords widens a part of text, since two hashes may begin or end alike by chance.
func wholeWords(text string, start, end int) (int, int) {
	for start > 0 && isAlphanumeric(text[start-1]) {
		start--
	}
	for end < len(text) && isAlphanumeric(text[end]) {
		end++
	}
	return start, end
}

func isAlphanumeric(b byte) bool { return '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z' }

// lineAround returns the bounds of the line that holds a position, without its line end.
func lineAround(text string, at int) (start, end int) {
	start = strings.LastIndexByte(text[:at], '\n') + 1
	if length := strings.IndexByte(text[at:], '\n'); length >= 0 {
		return start, at + length
	}
	return start, len(text)
}
