package generated

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
)

// Values holds each value under the hash of the place where the templates last asked for it.
type Values map[string]Value

// A Value is the result of one call. It is stored in clusters. Earlier releases stored only the first three fields.
type Value struct {
	// Arguments is the hash of the call's arguments.
	Arguments string          `json:"arguments"`
	Result    json.RawMessage `json:"result"`
	// Renew is when a certificate is replaced. It is zero for anything else.
	Renew time.Time `json:"renew,omitzero"`

	Origin
	Uses        []Use        `json:"uses,omitempty"`
	Substitutes []Substitute `json:"substitutes,omitempty"`
	// Idle says that the last output did not hold the value, as when its feature is switched off.
	Idle bool `json:"idle,omitempty"`
	// Stale says that the chart has changed since a call last got the value, so its Site may now be another call's.
	Stale bool `json:"stale,omitempty"`
}

// IsSpare reports whether no object holds the value.
func (v Value) IsSpare() bool { return v.Idle && (len(v.Uses) > 0 || v.Site == "") }

// An Origin describes a call. Site and Item are the hashes of what an instrument.Place has under those names.
type Origin struct {
	Function string `json:"function,omitempty"`
	Site     string `json:"site,omitempty"`
	Item     string `json:"item,omitempty"`
	Named    bool   `json:"named,omitempty"`
}

// A Use is a field, or a part of a field's text, that comes from a value.
type Use struct {
	Field
	// Label is the word before the value. Context has hashes of ever more of the text before the value.
	// Both are empty if the value is the whole field.
	Label   string   `json:"label,omitempty"`
	Context []string `json:"context,omitempty"`
	// Index counts the values before this one in the field, and Others all that share the field with it.
	Index  int `json:"index,omitempty"`
	Others int `json:"others,omitempty"`
	// Text is what the field shows of the value, or one line of a certificate or key. It is
	// empty if the value is only an argument of the call whose result the field shows.
	Text []byte `json:"text,omitempty"`
}

func (u Use) isWhole() bool { return len(u.Context) == 0 }

func (u Use) isShownBy(fields Fields) bool {
	return len(u.Text) > 0 && strings.Contains(fields[u.Field], string(u.Text))
}

// A Substitute keeps a text in use that the templates no longer make from the value,
// or never did: a hash that was recovered without its input, say.
type Substitute struct {
	Rendered []byte `json:"rendered"`
	InUse    []byte `json:"inUse"`
}

// The parts of a certificate's result. Any other result has the one part "".
const (
	certPart = "Cert"
	keyPart  = "Key"
)

// parts returns the texts of the result.
func (v Value) parts() map[string]string {
	var text string
	if json.Unmarshal(v.Result, &text) == nil {
		return map[string]string{"": text}
	}
	var certificate map[string]string
	if json.Unmarshal(v.Result, &certificate) == nil {
		return certificate
	}
	return map[string]string{"": string(v.Result)}
}

// resultOf is the reverse of [Value.parts].
func resultOf(function string, parts map[string]string) json.RawMessage {
	var result any = parts[""]
	switch {
	case makesCertificate(function):
		result = map[string]string{certPart: parts[certPart], keyPart: parts[keyPart]}
	case function == "randInt" && json.Valid([]byte(parts[""])):
		result = json.RawMessage(parts[""])
	}
	encoded, _ := json.Marshal(result) // Strings and valid JSON always encode.
	return encoded
}

// Due reports whether a time of renewal, which may be zero for never, has come.
func Due(renew, now time.Time) bool { return !renew.IsZero() && !now.Before(renew) }

// Secrets returns the texts that no message may show.
func (v Values) Secrets() (secrets []string) {
	for _, value := range v {
		parts := value.parts()
		secrets = append(secrets, parts[""], parts[keyPart])
		for _, use := range value.Uses {
			secrets = append(secrets, string(use.Text))
		}
	}
	return slices.DeleteFunc(secrets, func(text string) bool { return text == "" })
}

// HaveSubstitutes reports whether some text in use is not what the templates make of its value.
func (v Values) HaveSubstitutes() bool {
	for _, value := range v {
		if len(value.Substitutes) > 0 {
			return true
		}
	}
	return false
}

// Fields returns the fields in which values are in use.
func (v Values) Fields() (fields []Field) {
	for _, key := range slices.Sorted(maps.Keys(v)) {
		for _, use := range v[key].Uses {
			if !v[key].Idle {
				fields = append(fields, use.Field)
			}
		}
	}
	return fields
}

// WithReadBack returns a copy of v with each value of others that is shown by a field for which v has no value.
func (v Values) WithReadBack(others Values, fields Fields) (all Values, added bool) {
	all, covered := Values{}, v.Fields()
	maps.Copy(all, v)
	for key, value := range others {
		isShown := slices.ContainsFunc(value.Uses, func(use Use) bool { return use.isShownBy(fields) })
		isCovered := slices.ContainsFunc(value.Uses, func(use Use) bool { return slices.Contains(covered, use.Field) })
		if !isShown || isCovered {
			continue
		}
		if len(all[key].Uses) > 0 {
			key = hash(key + string(value.Result))
		}
		all[key], added = value, true
	}
	return all, added
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
