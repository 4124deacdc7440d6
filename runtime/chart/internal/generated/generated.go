// Package generated makes the template functions that return something new each time, such
// as a password or a certificate, return what they returned before.
package generated

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// Functions are those of Helm's whose results are kept.
var Functions = []string{
	"randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes", "randInt", "shuffle", "uuidv4",
	"bcrypt", "htpasswd", "encryptAES", "genPrivateKey",
	"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
}

var originals = sprig.GenericFuncMap()

// maxLength is the longest random string that a template may ask for.
const maxLength = 64 << 10

// Values holds a result for each place in the templates, under the hash of the place.
type Values map[string]Value

// A Value is the result of one call.
type Value struct {
	// Arguments is their hash. Other arguments give a new result.
	Arguments string          `json:"arguments"`
	Result    json.RawMessage `json:"result"`
	// Renew is when a certificate is replaced. It is zero for anything else.
	Renew time.Time `json:"renew,omitzero"`
}

// A Source answers the calls of one rendering.
type Source struct {
	// Kept are the results of earlier renderings. They are not changed.
	Kept Values
	Now  time.Time
	// Place returns the full name of a call that is being made.
	Place func(call string) string

	// Used are the results that this rendering got.
	Used Values
	// NewCertificate says that a certificate is among those that were not kept.
	NewCertificate bool
}

// Funcs returns the replacements of [Functions]. Each takes the name of the call before the usual arguments.
func (s *Source) Funcs() template.FuncMap {
	s.Used = Values{}
	funcs := template.FuncMap{}
	for _, name := range Functions {
		original := reflect.ValueOf(originals[name])
		result := original.Type().Out(0)
		ins := slices.AppendSeq([]reflect.Type{reflect.TypeFor[string]()}, original.Type().Ins())
		signature := reflect.FuncOf(ins, []reflect.Type{result, reflect.TypeFor[error]()}, false)
		funcs[name] = reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
			value := reflect.New(result)
			encoded, err := s.result(hash(s.Place(args[0].String())), name, args[1:])
			if err == nil {
				err = json.Unmarshal(encoded, value.Interface())
			}
			return []reflect.Value{value.Elem(), reflect.ValueOf(&err).Elem()}
		}).Interface()
	}
	return funcs
}

func (s *Source) result(place, function string, args []reflect.Value) (json.RawMessage, error) {
	var plain []any
	for _, arg := range args {
		plain = append(plain, arg.Interface())
	}
	encoded, err := json.Marshal(plain)
	if err != nil {
		return nil, err
	}
	arguments := hash(string(encoded))
	if used, ok := s.Used[place]; ok && used.Arguments != arguments { // A file is included again, in another scope.
		place = hash(place + arguments)
	}
	if used, ok := s.Used[place]; ok {
		return used.Result, nil
	}
	value := s.Kept[place]
	if value.Arguments != arguments || Due(value.Renew, s.Now) {
		if value, err = generate(function, args); err != nil {
			return nil, err
		}
		value.Arguments = arguments
		s.NewCertificate = s.NewCertificate || !value.Renew.IsZero()
	}
	s.Used[place] = value
	return value.Result, nil
}

func generate(function string, args []reflect.Value) (value Value, err error) {
	if strings.HasPrefix(function, "rand") && len(args) == 1 && args[0].Int() > maxLength {
		return value, fmt.Errorf("the length is over the limit of %d", maxLength)
	}
	results := reflect.ValueOf(originals[function]).Call(args)
	if len(results) == 2 && !results[1].IsNil() {
		return value, results[1].Interface().(error)
	}
	if results[0].Kind() == reflect.Struct {
		value.Renew = RenewalOf(results[0].FieldByName("Cert").String())
	}
	value.Result, err = json.Marshal(results[0].Interface())
	return value, err
}

// RenewalOf returns when nine tenths of a certificate's life are over. It returns
// zero if text is not a certificate, or is one that was never valid.
func RenewalOf(text string) time.Time {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return time.Time{}
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil || !certificate.NotAfter.After(certificate.NotBefore) {
		return time.Time{}
	}
	return certificate.NotAfter.Add(-certificate.NotAfter.Sub(certificate.NotBefore) / 10)
}

// Due reports whether a time of renewal, which may be zero for never, has come.
func Due(renew, now time.Time) bool { return !renew.IsZero() && !now.Before(renew) }

// Earlier returns the earlier of two times of renewal.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || Due(b, a) {
		return b
	}
	return a
}

// Renewal returns the earliest time at which one of v is replaced, or zero.
func (v Values) Renewal() (earliest time.Time) {
	for _, value := range v {
		earliest = Earlier(earliest, value.Renew)
	}
	return earliest
}

// Strings returns those results that are strings, by place.
func (v Values) Strings() map[string]string {
	texts := map[string]string{}
	for place, value := range v {
		var text string
		if json.Unmarshal(value.Result, &text) == nil {
			texts[place] = text
		}
	}
	return texts
}

// Secrets returns the results that are strings, and the private keys of those that are certificates.
func (v Values) Secrets() []string {
	secrets := slices.Collect(maps.Values(v.Strings()))
	for _, value := range v {
		var certificate struct{ Key string }
		if json.Unmarshal(value.Result, &certificate) == nil {
			secrets = append(secrets, certificate.Key)
		}
	}
	return secrets
}

// Replaced returns the values at the places in texts, with those as their results.
func (v Values) Replaced(texts map[string]string) Values {
	replaced := Values{}
	for place, text := range texts {
		result, _ := json.Marshal(text) // A string always encodes.
		replaced[place] = Value{Arguments: v[place].Arguments, Result: result}
	}
	return replaced
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
