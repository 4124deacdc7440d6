package inputs

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// longestError is how many bytes of an error's text are kept.
	longestError = 300
	// shortestSecret is the length below which a value would be found in any text.
	shortestSecret = 3
)

// Conceal returns err with a text that shows no value of a Secret that the pass has read.
// errors.Is and errors.As still see err.
func (in *Inputs) Conceal(err error) error {
	if err == nil {
		return nil
	}
	return withText(err, in.Redact(err.Error()))
}

// Sanitise is [Inputs.Conceal] for an error from outside. It also makes the text short, and valid UTF-8.
func (in *Inputs) Sanitise(err error) error {
	if err == nil {
		return nil
	}
	text := in.Redact(err.Error())
	if len(text) > longestError {
		text = text[:longestError] + "..."
	}
	return withText(err, strings.ToValidUTF8(text, ""))
}

func withText(err error, text string) error {
	if text == err.Error() {
		return err
	}
	return &sanitisedError{text: text, cause: err}
}

type sanitisedError struct {
	text  string
	cause error
}

func (e *sanitisedError) Error() string { return e.text }
func (e *sanitisedError) Unwrap() error { return e.cause }

// Redact hides in text each value of the Secrets that the pass has read.
func (in *Inputs) Redact(text string) string {
	var spellings []string
	for _, object := range in.secretsRead() {
		var secret corev1.Secret
		if object.Into(&secret) != nil {
			continue // Then nobody got its values.
		}
		for _, value := range secret.Data {
			spellings = append(spellings, spellingsOf(string(value))...)
		}
	}
	// Of two values of which one begins the other, the longer must go whole.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, "(hidden)")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (in *Inputs) secretsRead() []*Object {
	in.mu.Lock()
	defer in.mu.Unlock()
	var secrets []*Object
	for id, v := range in.views {
		if id.kind == (schema.GroupKind{Kind: "Secret"}) && v.object != nil {
			secrets = append(secrets, v.object)
		}
	}
	return secrets
}

// spellingsOf returns the ways in which clients and servers quote a value.
func spellingsOf(value string) []string {
	trimmed := strings.TrimSpace(value)
	if len(trimmed) < shortestSecret {
		return nil
	}
	inGo := strconv.Quote(trimmed)
	inJSON, _ := json.Marshal(trimmed) // Any string can be marshalled.
	inUserinfo := strings.TrimPrefix(url.UserPassword("", trimmed).String(), ":")
	return []string{
		trimmed, inGo[1 : len(inGo)-1], string(inJSON[1 : len(inJSON)-1]),
		url.QueryEscape(trimmed), url.PathEscape(trimmed), inUserinfo,
		base64.StdEncoding.EncodeToString([]byte(value)),
	}
}
