package scaffold

import "testing"

func TestAddingToYAMLKeepsTheRest(t *testing.T) {
	for name, c := range map[string]struct{ given, want string }{
		"only a comment":     {"# mine\n", "# mine\nlist:\n  - new\n"},
		"no such key":        {"a:   1 # mine\n", "a:   1 # mine\nlist:\n  - new\n"},
		"no final line end":  {"list:\n- old", "list:\n- old\n- new\n"},
		"deep indentation":   {"list:\n      - old\n", "list:\n      - old\n      - new\n"},
		"a key follows":      {"list:\n- old\n\n# of b\nb: 1\n", "list:\n- old\n- new\n\n# of b\nb: 1\n"},
		"Windows":            {"\ufefflist:\r\n  - old\r\n", "\ufefflist:\r\n  - old\r\n  - new\r\n"},
		"a list in brackets": {"list: [old] # mine\n", "list: [old, new] # mine\n"},
		"JSON":               {`{"a": 1}`, "{\"a\": 1, list: [new]}\n"},
		"a closing marker":   {"list:\n- old\n---\n", "list:\n  - old\n  - new\n"},
	} {
		got, err := addToYAML([]byte(c.given), "list", []string{"new"})
		if string(got) != c.want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}
