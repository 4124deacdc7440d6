package generated

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// An Output is what one rendering gives.
type Output struct {
	Objects []*unstructured.Unstructured
	// LookedUp are the fields of the owner's own objects that the templates found by lookup.
	LookedUp Fields
}

// A Keeper renders a release so that its generated values stay.
type Keeper struct {
	// Stored are the values of earlier renderings, and Fingerprint identifies the last. Stored is not changed.
	Stored      Values
	Fingerprint string
	// Complete says that Stored has the uses of all values in live objects. It is false if the record is lost.
	Complete     bool
	ChartChanged bool
	Now          time.Time

	// Render runs the templates with the functions of a Source. An error of the templates' own must be terminal.
	// The result has the objects of the last call.
	Render func(*Source) (Output, error)
	// Live returns an object of the release as it is in use, or nil.
	Live func(Object) (*unstructured.Unstructured, error)
	// Supplied reports whether a text holds one of the owner's values.
	Supplied func(text string) bool
}

// A Result is a rendering, and what to store with it.
type Result struct {
	Objects     []*unstructured.Unstructured
	Values      Values
	Fingerprint string
	// Holders are the objects that hold a value.
	Holders []*unstructured.Unstructured
	// Named are the holders that have a value in their name.
	Named []*unstructured.Unstructured
	// HasNewValues says that an object holds a value that was generated for this result.
	HasNewValues bool
	// Renew is when the first certificate is due, or zero.
	Renew time.Time
}

// A run is one rendering, with its calls.
type run struct {
	Output
	*Source
}

// An attempt is the state of [Keeper.Keep] from the survey on.
type attempt struct {
	*Keeper
	*survey
	records     []*record
	formerNames map[Object]Object
	first, last *run
	live        map[Object]Fields
}

// Keep renders the release. It returns a terminal error if a value that is in use would be lost.
func (k *Keeper) Keep() (*Result, error) {
	first, err := k.runWith(k.Stored)
	if err != nil {
		return nil, err
	}
	if len(first.calls) == 0 && len(k.Stored) == 0 {
		return &Result{Objects: first.Objects}, nil
	}
	if k.Complete && !k.ChartChanged && first.fingerprint() == k.Fingerprint && !k.Stored.HaveSubstitutes() {
		return first.result(k.Stored), nil
	}

	a := &attempt{Keeper: k, first: first, live: map[Object]Fields{}}
	if a.survey, err = k.survey(first); err != nil {
		return nil, err
	}
	a.records = recordsOf(k.Stored, k.ChartChanged, a.fields)
	if k.ChartChanged {
		a.formerNames = followRenames(a.needs, a.records, a.fields)
	}
	match(a.needs, a.records)
	if err := a.recoverAll(); err != nil {
		return nil, err
	}
	if a.last, err = k.runWith(a.chosen()); err != nil {
		return nil, err
	}
	a.substitute()
	output := a.names.fieldsOf(a.last.Objects)
	a.followEdits(output)
	if err := a.guard(output); err != nil {
		return nil, err
	}
	result := a.last.result(a.toStore(output))
	isNew := func(n *need) bool { return n.record == nil && len(n.spans) > 0 }
	result.HasNewValues = slices.ContainsFunc(a.needs, isNew)
	return result, nil
}

// chosen returns the value for each call. A call that is missing gets a new value.
func (a *attempt) chosen() Values {
	values := Values{}
	for _, n := range a.needs {
		lacksKey := n.record != nil && n.record.parts()[keyPart] == "" &&
			slices.ContainsFunc(n.spans, func(s *span) bool { return s.part == keyPart })
		switch {
		case n.record != nil && n.record.Result != nil && !lacksKey:
			values[n.key] = n.record.Value
		case n.fresh:
			values[n.key] = n.value
		}
	}
	return values
}

// wasGenerated reports whether a call has got another value than its record holds.
func (a *attempt) wasGenerated(n *need) bool {
	made, ok := a.last.byKey[n.key]
	return ok && (n.record == nil || string(made.value.Result) != string(n.record.Result))
}

// runWith gives each call its value if that fits and is not due, and otherwise a new value.
func (k *Keeper) runWith(values Values) (*run, error) {
	keyless := ""
	out, err := k.run(func(c *call) (err error) {
		if value, ok := values[c.key]; ok && !Due(value.Renew, k.Now) && c.accepts(value) {
			c.value = Value{Arguments: c.arguments, Result: value.Result, Renew: value.Renew}
			return nil
		}
		c.fresh = true
		c.value, err = c.generate()
		if errors.Is(err, errNoSigningKey) {
			keyless, _ = c.authority()
		}
		return err
	})
	if keyless == "" {
		return out, err
	}
	// An authority that cannot sign is replaced, and so are the certificates that it has signed.
	rest := maps.Clone(values)
	maps.DeleteFunc(rest, func(_ string, value Value) bool { return value.parts()[certPart] == keyless })
	if len(rest) == len(values) {
		return out, err
	}
	return k.runWith(rest)
}

// tryWith gives each call its value, whatever the arguments. It returns nil if the templates refuse the values.
func (k *Keeper) tryWith(values Values) (*run, error) {
	out, err := k.run(func(c *call) (err error) {
		var ok bool
		if c.value, ok = values[c.key]; !ok {
			c.value, err = c.generate()
		}
		return err
	})
	if terminal.Is(err) {
		return nil, nil
	}
	return out, err
}

func (k *Keeper) run(answer func(*call) error) (*run, error) {
	source := &Source{answer: answer, byKey: map[string]*call{}}
	output, err := k.Render(source)
	if err != nil {
		return nil, err
	}
	return &run{output, source}, nil
}

func (r *run) fingerprint() string {
	var lines []string
	for _, c := range r.calls {
		lines = append(lines, fmt.Sprint(c.key, c.Origin, c.arguments, string(c.value.Result)))
	}
	for field, text := range FieldsOf(r.Objects...) {
		lines = append(lines, hash(fmt.Sprint(field, text)))
	}
	slices.Sort(lines)
	return hash(strings.Join(lines, "\n"))
}

func (r *run) result(values Values) *Result {
	result := &Result{Objects: r.Objects, Values: values, Fingerprint: r.fingerprint()}
	holders, named := sets.New[Object](), sets.New[Object]()
	for _, field := range values.Fields() {
		holders.Insert(field.Object)
		if field.Path == "/metadata/name" {
			named.Insert(field.Object)
		}
	}
	for _, obj := range r.Objects {
		if slices.ContainsFunc(holders.UnsortedList(), ObjectOf(obj).matches) {
			result.Holders = append(result.Holders, obj)
		}
		if slices.ContainsFunc(named.UnsortedList(), ObjectOf(obj).matches) {
			result.Named = append(result.Named, obj)
		}
	}
	for _, c := range r.calls {
		if renew := c.value.Renew; !renew.IsZero() && (result.Renew.IsZero() || renew.Before(result.Renew)) {
			result.Renew = renew
		}
	}
	return result
}

// liveFields reads each object once. An object whose name is generated is sought under the name that it last had.
func (a *attempt) liveFields(name Object) (Fields, error) {
	if fields, ok := a.live[name]; ok {
		return fields, nil
	}
	sought := name
	if at := slices.Index(a.names, name); at >= 0 && len(a.names) == len(a.first.Objects) {
		sought = ObjectOf(a.first.Objects[at])
	}
	obj, err := a.Live(sought)
	if err != nil {
		return nil, err
	}
	a.live[name] = Fields{}
	if obj != nil {
		a.live[name].add(name, obj)
	}
	return a.live[name], nil
}
