package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reconcilergen/reconciler-gen/generator/internal/suggest"
)

// These bound the work that aliases can multiply.
const (
	maxValues = 50_000
	maxText   = 4 << 20
)

// decoder walks YAML nodes, reporting every fault instead of stopping at the first.
//
// The runtime's reader of manifests also limits aliases and refuses repeated keys. The two
// are not shared: this one gives each fault a position and keeps going, and the generator
// and the runtime import nothing of each other.
type decoder struct {
	*Report
	// values and textSize count what has been visited, and excess is where they passed a limit.
	values, textSize int
	excess           *remark
}

// fields maps each key that a mapping may have to the reader of its value.
type fields map[string]func(*yaml.Node)

func at(n *yaml.Node) Position { return Position{Line: n.Line, Column: n.Column} }

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// document returns the root of the only document that is not empty, or nil.
func (d *decoder) document(content []byte) *yaml.Node {
	var root *yaml.Node
	stream := yaml.NewDecoder(bytes.NewReader(content))
	for {
		var document yaml.Node
		err := stream.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			if root == nil {
				d.Errorf(start, "the config is empty; it needs at least \"resources: [{package: k8s.io/api/core/v1}]\"")
			}
			return root
		case err != nil:
			d.syntaxError(err)
			return nil
		case isNull(document.Content[0]):
		case root != nil:
			d.Errorf(at(&document), "a second YAML document begins here; merge it into the first")
		default:
			root = document.Content[0]
		}
	}
}

// The parser tells of a syntax error's line only in its message, and never of its column.
var syntaxErrorPrefix = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)

var syntaxHints = map[string]string{
	"found character that cannot start any token": "; indent with spaces, not tabs, and remove any ``` fence",
	"mapping values are not allowed in this context": "; check the indentation, " +
		"and that a plain space follows each colon, here and on the line above",
}

func (d *decoder) syntaxError(err error) {
	prefix := syntaxErrorPrefix.FindStringSubmatch(err.Error())
	position := start
	if line, err := strconv.Atoi(prefix[1]); err == nil {
		position.Line = line
	}
	message := strings.TrimPrefix(err.Error(), prefix[0])
	d.Errorf(position, "invalid YAML: %s%s", message, syntaxHints[message])
}

// visit follows an alias. It reports false once too much was visited.
func (d *decoder) visit(n *yaml.Node) (*yaml.Node, bool) {
	position := at(n)
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	d.values, d.textSize = d.values+1, d.textSize+len(n.Value)
	const excess = "the config holds more than the limit of %d %s, counting what aliases repeat"
	switch {
	case d.excess != nil:
	case d.values > maxValues:
		d.excess = &remark{position, fmt.Sprintf(excess, maxValues, "values")}
	case d.textSize > maxText:
		d.excess = &remark{position, fmt.Sprintf(excess, maxText>>20, "MiB of text")}
	}
	return n, d.excess == nil
}

// items yields the items of a list. Anything else is a list of one.
func (d *decoder) items(list *yaml.Node) iter.Seq[*yaml.Node] {
	items := list.Content
	if list.Kind != yaml.SequenceNode {
		items = []*yaml.Node{list}
	}
	return func(yield func(*yaml.Node) bool) {
		for _, item := range items {
			if item, ok := d.visit(item); !ok || !yield(item) {
				return
			}
		}
	}
}

// mapping hands each value of n to the reader of its key. n must have one of the required
// keys, of which the first is the usual one; with none, the caller must know that n is a mapping.
// It returns the keys that are set, or seem meant to be.
func (d *decoder) mapping(n *yaml.Node, what string, required []string, known fields) map[string]bool {
	if n.Kind != yaml.MappingNode {
		var hint string
		if strings.Contains(n.Value, ":\u00a0") {
			hint = "; a no-break space follows its colon, so type a plain one"
		}
		d.Errorf(at(n), "%s must be a mapping with the key %q%s", what, required[0], hint)
		return nil
	}
	keys := slices.Sorted(maps.Keys(known))
	seen, meant := map[string]bool{}, map[string]bool{}
	for key, value := range d.pairs(n) {
		read, ok := known[key.Value]
		switch {
		case !ok:
			d.Errorf(at(key), "unknown key %q in %s; %s", key.Value, what, suggest.Hint(key.Value, keys))
			nearest, _ := suggest.Nearest(key.Value, keys)
			meant[nearest] = true
		case !seen[key.Value]:
			seen[key.Value], meant[key.Value] = true, true
			read(value)
		}
	}
	if len(required) > 0 && !slices.ContainsFunc(required, func(key string) bool { return meant[key] }) {
		d.Errorf(at(n), "%s needs the key %q", what, required[0])
	}
	return meant
}

// pairs yields the keys and values of a mapping, then those that "<<" merges
// into it. Of two pairs with one key, the first holds.
func (d *decoder) pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for pending := []*yaml.Node{mapping}; len(pending) > 0; {
			var merged []*yaml.Node
			lines, last := map[string]int{}, len(pending)-1
			for pair := range slices.Chunk(pending[last].Content, 2) {
				key := pair[0]
				d.textSize += len(key.Value)
				value, ok := d.visit(pair[1])
				switch line, repeated := lines[key.Value]; {
				case !ok:
					return
				case repeated:
					d.Errorf(at(key), "key %q is already set on line %d; remove one", key.Value, line)
				case key.ShortTag() == "!!merge":
					merged = d.merged(value)
				case !yield(key, value):
					return
				}
				lines[key.Value] = key.Line
			}
			slices.Reverse(merged)
			pending = append(pending[:last], merged...)
		}
	}
}

func (d *decoder) merged(value *yaml.Node) []*yaml.Node {
	var mappings []*yaml.Node
	for item := range d.items(value) {
		if item.Kind == yaml.MappingNode {
			mappings = append(mappings, item)
		} else {
			d.Errorf(at(item), "\"<<\" can merge only mappings")
		}
	}
	return mappings
}

func (d *decoder) text(n *yaml.Node, what string) (Text, bool) {
	text := Text{Value: n.Value, Position: at(n)}
	switch {
	case isNull(n) || n.Kind == yaml.ScalarNode && n.Value == "":
		d.Errorf(at(n), "%s is empty; give it a value", what)
	case n.Kind != yaml.ScalarNode || n.ShortTag() != "!!str":
		d.Errorf(at(n), "%s must be a string", what)
	default:
		return text, true
	}
	return text, false
}

func (d *decoder) boolean(n *yaml.Node, what string) bool {
	var value bool
	if n.ShortTag() != "!!bool" || n.Decode(&value) != nil {
		d.Errorf(at(n), "%s must be true or false, without quotes", what)
	}
	return value
}
