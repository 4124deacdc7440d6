package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A yamlChecker goes before Kubernetes' decoder, which silently drops a repeated
// key, which is what a forgotten "---" leaves, and whatever follows the first value;
// and an object that is dropped would be pruned. It also expands aliases to any size.
//
// The generator checks codegen.yaml for the same faults with code of its own. It reports
// every fault with a position and may quote values, while this stops at the first and may not.
type yamlChecker struct {
	// room is how many bytes aliases may still add, over all documents.
	room int
}

// valueSize is what a value counts for beside its text, since none is free in memory.
const valueSize = 32

func (c *yamlChecker) check(document []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(document))
	for values := 0; ; values++ {
		var value yaml.Node
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return withHint(err)
		case values > 0 && value.Content[0].ShortTag() != "!!null":
			return errors.New("it holds more than one value: put --- between them")
		}
		if err := c.walk(value.Content[0], 0, false); err != nil {
			return err
		}
	}
}

// withHint names the usual cause of an error whose text does not.
func withHint(err error) error {
	switch text := err.Error(); {
	case strings.HasSuffix(text, "cannot start any token"):
		return fmt.Errorf("%w: look for a tab or a Markdown fence", err)
	case strings.HasSuffix(text, "not allowed in this context"):
		return fmt.Errorf("%w: look for wrong indentation or a no-break space", err)
	}
	return err
}

// walk follows aliases. repeated says that it has come through one.
func (c *yamlChecker) walk(n *yaml.Node, depth int, repeated bool) error {
	if n.Kind == yaml.AliasNode {
		n, repeated = n.Alias, true
	}
	if repeated {
		c.room -= valueSize + len(n.Value)
	}
	switch {
	case c.room < 0:
		return fmt.Errorf("%w, counting what aliases repeat", errTooLarge)
	case depth > object.MaxDepth:
		return object.ErrTooDeep
	case n.Kind == yaml.MappingNode && !repeated:
		if err := checkKeys(n); err != nil {
			return err
		}
	}
	for _, child := range n.Content {
		if err := c.walk(child, depth+1, repeated); err != nil {
			return err
		}
	}
	return nil
}

func checkKeys(mapping *yaml.Node) error {
	lines := make(map[string]int, len(mapping.Content)/2)
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := cmp.Or(pair[0].Alias, pair[0])
		if first, ok := lines[key.Value]; ok && key.Kind == yaml.ScalarNode {
			return fmt.Errorf("line %d: mapping key %q already defined at line %d", pair[0].Line, key.Value, first)
		}
		lines[key.Value] = pair[0].Line
	}
	return nil
}
