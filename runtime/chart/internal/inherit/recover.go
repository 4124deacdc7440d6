package inherit

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// shortest is the length below which a string may be part of a text by chance.
const shortest = 6

// Recover returns what Helm's manifest has where ours has one of the generated strings, under the same keys.
func Recover(generated map[string]string, ours, helms Fields) map[string]string {
	r := recovery{keys: map[string]string{}, found: map[string]string{}}
	var patterns []string
	for key, text := range generated {
		if r.keys[text] = key; len(text) >= shortest {
			patterns = append(patterns, regexp.QuoteMeta(text))
		}
	}
	if len(patterns) > 0 {
		r.anyOfThem = regexp.MustCompile(strings.Join(patterns, "|"))
		r.anyOfThem.Longest()
	}
	// Secrets come last and so decide, since Helm may have made another value for the same helper elsewhere.
	paths := slices.Sorted(maps.Keys(ours))
	for _, inSecret := range []bool{false, true} {
		for _, path := range paths {
			our, _ := ours[path].(string)
			helm, _ := helms[path].(string)
			if strings.HasPrefix(path, "Secret ") == inSecret && our != helm && helm != "" {
				r.compare(our, helm)
			}
		}
	}
	return r.found
}

type recovery struct {
	// keys has the key of each generated string.
	keys      map[string]string
	anyOfThem *regexp.Regexp
	found     map[string]string
}

func (r *recovery) compare(our, helm string) {
	if key, ok := r.keys[our]; ok {
		r.found[key] = helm
		return
	}
	if r.anyOfThem != nil && r.anyOfThem.MatchString(our) {
		r.compareLines(strings.Split(our, "\n"), strings.Split(helm, "\n"))
		return
	}
	our, oursIsEncoded := decoded(our)
	if helm, ok := decoded(helm); ok && oursIsEncoded {
		r.compare(our, helm)
	}
}

// compareLines pairs the lines that are alike but for generated strings, if both texts have equally many.
func (r *recovery) compareLines(ours, helms []string) {
	for _, line := range ours {
		inLine := r.anyOfThem.FindAllString(line, -1)
		if inLine == nil {
			continue
		}
		between := r.anyOfThem.Split(line, -1)
		pattern := []string{"^", regexp.QuoteMeta(between[0])}
		for i, text := range inLine {
			pattern = append(pattern, "(", strings.Repeat(".", len(text)), ")", regexp.QuoteMeta(between[i+1]))
		}
		shape, err := regexp.Compile(strings.Join(pattern, "") + "$")
		if err != nil { // The line is not text.
			continue
		}
		differs := func(other string) bool { return !shape.MatchString(other) }
		ourLines, helmLines := slices.DeleteFunc(slices.Clone(ours), differs), slices.DeleteFunc(slices.Clone(helms), differs)
		if at := slices.Index(ourLines, line); at >= 0 && len(ourLines) == len(helmLines) {
			for i, text := range shape.FindStringSubmatch(helmLines[at])[1:] {
				r.found[r.keys[inLine[i]]] = text
			}
		}
	}
}
