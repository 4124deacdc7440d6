package inputs

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestSanitise(t *testing.T) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "login"}, StringData: map[string]string{
		"odd": `a/b@ "<c>"`, "line": "hunter\n", "longer": "hunter2", "short": "no", "empty": "",
	}}
	in := InMemory(Memory{Objects: []client.Object{secret}, Scheme: scheme.Scheme}, "")
	if err := in.Get(t.Context(), client.ObjectKey{Name: "login"}, &corev1.Secret{}); err != nil {
		t.Fatal(err)
	}
	filler := strings.Repeat("x", longestError-3)
	for name, test := range map[string]struct{ text, want string }{
		"nothing to hide":           {"no answer", "no answer"},
		"as it is":                  {`bad a/b@ "<c>"!`, "bad (hidden)!"},
		"quoted by Go":              {`"a/b@ \"<c>\""`, `"(hidden)"`},
		"quoted by JSON":            {`"a/b@ \"\u003cc\u003e\""`, `"(hidden)"`},
		"in a query":                {"?p=a%2Fb%40+%22%3Cc%3E%22", "?p=(hidden)"},
		"in a path":                 {"/a%2Fb@%20%22%3Cc%3E%22", "/(hidden)"},
		"before a host":             {"db://me:a%2Fb%40%20%22%3Cc%3E%22@host", "db://me:(hidden)@host"},
		"in base64":                 {"aHVudGVyMg==", "(hidden)"},
		"without its line's end":    {"hunter!", "(hidden)!"},
		"beginning with another":    {"hunter2", "(hidden)"},
		"where the text is cut":     {filler + "hunter2", filler + "(hi..."},
		"a character that is cut":   {filler + "xxé", filler + "xx..."},
		"bytes that are not a text": {"a\xffb", "ab"},
	} {
		cause := errors.New(test.text)
		if got := in.Sanitise(cause); got.Error() != test.want || !errors.Is(got, cause) {
			t.Errorf("%s: got %q, want %q and the cause", name, got, test.want)
		}
	}
	if err := in.Sanitise(nil); err != nil {
		t.Errorf("nil became %v", err)
	}
}
