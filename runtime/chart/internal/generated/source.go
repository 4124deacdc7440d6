package generated

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"text/template"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/instrument"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/limit"
)

const (
	// MaxSize is how much the values of a release may take as JSON. It is under the 1 MiB that a Secret holds.
	MaxSize  = 900 << 10
	maxCalls = 5000
)

// ErrTooLarge says that the values cannot be stored.
var ErrTooLarge = fmt.Errorf("the generated values are over the limit of %d KiB or %d calls", MaxSize>>10, maxCalls)

// A call is one call of a function whose result is kept.
type call struct {
	// key is the hash of the call's place.
	key string
	Origin
	args []reflect.Value
	// encodedArgs is JSON, and arguments is its hash.
	encodedArgs, arguments string
	value                  Value
	// fresh says that the value was generated for this call.
	fresh bool
}

// A Source answers the calls of one rendering. If the templates run twice for it, a call gets the same answer.
type Source struct {
	answer func(*call) error
	calls  []*call
	byKey  map[string]*call
	size   int
}

// Funcs returns the replacements of [Functions]. Each takes the name of the call before the usual arguments.
func (s *Source) Funcs(locate func(call string) (instrument.Place, error)) template.FuncMap {
	funcs := template.FuncMap{}
	for _, name := range Functions {
		original := reflect.TypeOf(originals[name])
		ins := slices.AppendSeq([]reflect.Type{reflect.TypeFor[string]()}, original.Ins())
		signature := reflect.FuncOf(ins, []reflect.Type{original.Out(0), reflect.TypeFor[error]()}, false)
		funcs[name] = reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
			result := reflect.New(original.Out(0))
			place, err := locate(args[0].String())
			if err == nil {
				err = s.respond(place, name, args[1:], result.Interface())
			}
			return []reflect.Value{result.Elem(), reflect.ValueOf(&err).Elem()}
		}).Interface()
	}
	return funcs
}

// Secrets returns the results so far that no message may show.
func (s *Source) Secrets() []string { return s.values().Secrets() }

func (s *Source) values() Values {
	values := Values{}
	for _, c := range s.calls {
		values[c.key] = c.value
	}
	return values
}

func (s *Source) respond(place instrument.Place, function string, args []reflect.Value, result any) error {
	c, err := newCall(place, function, args)
	if err != nil {
		return err
	}
	if earlier, ok := s.byKey[c.key]; ok && earlier.arguments != c.arguments { // The file is included in another scope.
		c.key = hash(c.key + c.arguments)
	}
	if earlier, ok := s.byKey[c.key]; ok {
		return json.Unmarshal(earlier.value.Result, result)
	}
	if err := s.answer(c); err != nil {
		return err
	}
	s.calls, s.byKey[c.key] = append(s.calls, c), c
	s.size += len(c.value.Result)
	if s.size > MaxSize || len(s.calls) > maxCalls {
		return ErrTooLarge
	}
	return json.Unmarshal(c.value.Result, result)
}

func newCall(place instrument.Place, function string, args []reflect.Value) (*call, error) {
	var plain []any
	for _, arg := range args {
		plain = append(plain, arg.Interface())
	}
	size, err := limit.Measure(plain)
	if err != nil {
		return nil, err
	}
	if size.Text > maxLength {
		return nil, fmt.Errorf("the arguments are over the limit of %d KiB", maxLength>>10)
	}
	encoded, err := json.Marshal(plain)
	if err != nil {
		return nil, err
	}
	c := &call{key: hash(place.Name), args: args, encodedArgs: string(encoded), arguments: hash(string(encoded))}
	c.Origin = Origin{Function: function, Site: hash(place.Site), Named: place.Named}
	if place.Item != "" {
		c.Item = hash(place.Item)
	}
	return c, nil
}
