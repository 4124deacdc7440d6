package instrument

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/limit"
)

// A Place says where a call is made. A file that another includes, as for a checksum, has the same places
// as it has by itself.
type Place struct {
	// Name is unique in the file's run. It lists the file, and the includes and turns of loops that lead to the call.
	Name string
	// Site is the same without the chart's name and the turns of loops.
	Site string
	// Item describes the items of those loops: each by its name if it has one, and otherwise by its content.
	Item string
	// Named says that the call is in a loop, and that each of the items has a name.
	Named bool
}

// Place returns the place of a call that is being made. It counts as a step.
func (t *Trace) Place(call string) (Place, error) {
	start := len(t.stack) - 1
	for t.stack[start].calls == nil {
		start--
	}
	file := t.stack[start]
	_, pathInChart, _ := strings.Cut(file.name, "/")
	place := Place{Name: file.name, Site: pathInChart, Named: true}
	for _, f := range t.stack[start+1:] {
		place.Name += "\n" + f.name
		if f.turns == 0 {
			place.Site += "\n" + f.name
			continue
		}
		item, err := f.describeItem()
		if err != nil {
			return Place{}, err
		}
		place.Item += "\n" + item
		place.Named = place.Named && f.named
	}
	place.Named = place.Named && place.Item != ""
	place.Name += "\n" + call
	place.Site += "\n" + call
	place.Name += file.count(place.Name)
	place.Site += file.count("site " + place.Site + place.Item)
	return place, t.budget.Step()
}

// count returns a suffix that tells this call from the file's earlier calls of that name.
func (f frame) count(name string) string {
	f.calls[name]++
	return "\n" + strconv.Itoa(f.calls[name])
}

// beginTurn names a turn of a loop after its item where it can, so that a new item does not shift the others.
func (f *frame) beginTurn(key, item any) {
	f.turns++
	f.name, f.item, f.named = strconv.Itoa(f.turns), item, false
	names := []string{
		stringAt(key), stringAt(item), stringAt(item, "name"), stringAt(item, "username"), stringAt(item, "user"),
	}
	for _, name := range names {
		if name != "" {
			f.name, f.named = "="+name, true
			return
		}
	}
}

func (f frame) describeItem() (string, error) {
	if f.named {
		return f.name, nil
	}
	if _, err := limit.Measure(f.item); err != nil {
		return "", err
	}
	content, err := json.Marshal(f.item)
	return string(content), err
}

// stringAt returns the string that keys lead to in nested maps, or "".
func stringAt(value any, keys ...string) string {
	for _, key := range keys {
		fields := reflect.ValueOf(value)
		if fields.Kind() != reflect.Map || fields.Type().Key() != reflect.TypeFor[string]() {
			return ""
		}
		field := fields.MapIndex(reflect.ValueOf(key))
		if !field.IsValid() {
			return ""
		}
		value = field.Interface()
	}
	text, _ := value.(string)
	return text
}
