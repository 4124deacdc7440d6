package flat

import (
	"fmt"
	"testing"
)

func TestOnlyADifferenceBeyondChanceCounts(t *testing.T) {
	fields := func(image, password, copied any) Fields {
		return Of(map[string]any{"image": image, "password": password, "copy": []any{copied}})
	}
	want, twin := fields("web", "p1", "p1"), fields("web", "p2", "p2")
	for _, test := range []struct {
		got       Fields
		differing string
	}{
		{fields("web", "p3", "p3"), "[]"},
		{fields("old", "p3", "p3"), "[image]"},
		{fields("web", "p3", nil), "[copy[0]]"},
		{fields("web", "p3", "p4"), "[password]"},
	} {
		if differing := fmt.Sprint(Beyond(test.got, want, twin)); differing != test.differing {
			t.Errorf("%v differs in %s, want %s", test.got, differing, test.differing)
		}
	}
}
