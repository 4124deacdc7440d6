package versions_test

import (
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/versions"
)

func TestOrder(t *testing.T) {
	for _, test := range []struct {
		a, b             string
		older, mayFollow bool
	}{
		{"9", "10", true, false},
		{"10", "9", false, true},
		{"7", "7", false, false},
		{"18446744073709551616", "18446744073709551617", true, false},
		{"abc", "abd", false, true},
		{"abc", "abc", false, false},
		{"", "1", false, true},
	} {
		if older, mayFollow := versions.Older(test.a, test.b), versions.MayFollow(test.a, test.b); older != test.older || mayFollow != test.mayFollow {
			t.Errorf("%q, %q: Older = %t and MayFollow = %t, want %t and %t", test.a, test.b, older, mayFollow, test.older, test.mayFollow)
		}
	}
}
