package vary

import (
	"fmt"
	"regexp/syntax"
	"strings"

	"k8s.io/utils/ptr"
)

const (
	// longString stands in for a missing maxLength. It is longer than any name or label.
	longString = 300
	// longestTried caps any maxLength.
	longestTried = 5000
)

// formats has an example of each format that a server validates and that a plain word does not fit.
var formats = map[string]string{
	"byte": "YWJ%dYQ==", "cidr": "10.%d.0.0/16", "date": "2030-01-1%d", "date-time": "2030-01-1%dT00:00:00Z",
	"duration": "1%dm", "email": "user%d@example.com", "ipv4": "10.0.0.1%d", "ipv6": "fd00::1%d",
	"uri": "https://example.com/%d", "uuid": "00000000-0000-4000-8000-00000000000%d",
}

// ordinaryString returns the nth short string that is likely to fit the schema.
func ordinaryString(s *Schema, n int) string {
	if example, known := formats[s.Format]; known {
		return fmt.Sprintf(example, n%10)
	}
	length := max(1, int(ptr.Deref(s.MinLength, 0)))
	if s.Pattern != "" {
		return matching(s.Pattern, length, n)
	}
	return strings.Repeat(string(rune('a'+n%26)), length)
}

func longestString(s *Schema) string {
	length := int(min(ptr.Deref(s.MaxLength, longString), longestTried))
	if s.Pattern != "" {
		return matching(s.Pattern, length, 0)
	}
	return strings.Repeat("a", length)
}

// nextString raises the last digit of text, as from one version or size to the next. A text with no digit gets longer.
func nextString(text string) string {
	last := strings.LastIndexAny(text, "012345678")
	if last < 0 {
		return text + "a"
	}
	return text[:last] + string(rune(text[last]+1)) + text[last+1:]
}

// matching returns a string that matches pattern, and is as close to length as a greedy choice brings it.
// It prefers the nth letter or digit.
func matching(pattern string, length, n int) string {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return ""
	}
	shortest := (&speller{nth: n}).spell(parsed)
	return (&speller{nth: n, spare: length - len(shortest)}).spell(parsed)
}

// A speller writes a match of a regular expression.
type speller struct {
	nth int
	// spare is how many bytes it may still add to the shortest match.
	spare int
}

func (s *speller) spell(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpCharClass:
		return s.pick(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return s.pick([]rune{'a', 'z'})
	case syntax.OpAlternate:
		return s.spell(re.Sub[s.nth%len(re.Sub)])
	case syntax.OpQuest:
		return s.repeat(re.Sub[0], 0, 1)
	case syntax.OpStar:
		return s.repeat(re.Sub[0], 0, -1)
	case syntax.OpPlus:
		return s.repeat(re.Sub[0], 1, -1)
	case syntax.OpRepeat:
		return s.repeat(re.Sub[0], re.Min, re.Max)
	}
	var text strings.Builder
	for _, part := range re.Sub {
		text.WriteString(s.spell(part))
	}
	return text.String()
}

// repeat spells re at least fewest times, and at most most times unless that is negative.
func (s *speller) repeat(re *syntax.Regexp, fewest, most int) string {
	cost := len((&speller{nth: s.nth}).spell(re))
	var text strings.Builder
	for i := 0; i < fewest || i != most && 0 < cost && cost <= s.spare; i++ {
		if i >= fewest {
			s.spare -= cost
		}
		text.WriteString(s.spell(re))
	}
	return text.String()
}

// pick returns a character of a class, which is given as pairs of the ends of its ranges.
func (s *speller) pick(ranges []rune) string {
	var allowed []rune
	for _, c := range "abcdefghijklmnopqrstuvwxyz1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ" {
		for i := 0; i < len(ranges); i += 2 {
			if ranges[i] <= c && c <= ranges[i+1] {
				allowed = append(allowed, c)
			}
		}
	}
	if allowed == nil {
		return string(ranges[:min(1, len(ranges))])
	}
	return string(allowed[s.nth%len(allowed)])
}
