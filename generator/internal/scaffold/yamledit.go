package scaffold

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// addToYAML returns a document with one more key, or with more items in the list that
// the key already has. It keeps the rest of the text as it is. Only where lines cannot
// simply be inserted, as in a list in brackets, does it lay the document out anew.
func addToYAML(content []byte, key string, value any) ([]byte, error) {
	var document, added yaml.Node
	if err := errors.Join(yaml.Unmarshal(content, &document), added.Encode(value)); err != nil {
		return nil, err
	}
	if document.IsZero() { // It holds comments at most.
		text, err := encodeYAML(map[string]any{key: value})
		return slices.Concat(content, text), err
	}
	root := document.Content[0]
	if root.Kind != yaml.MappingNode {
		return nil, errors.New("its first document is not a mapping")
	}

	lines := slices.Collect(strings.Lines(strings.TrimSuffix(string(content), "\n") + "\n"))
	end, indent, insertion := len(lines), 0, any(map[string]any{key: value})
	if i := indexOfKey(root, key); i < 0 {
		root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &added)
	} else {
		list := root.Content[i+1]
		if list.Kind != yaml.SequenceNode {
			return nil, errors.New(key + " is not a list")
		}
		if i+2 < len(root.Content) {
			end = min(end, root.Content[i+2].Line-1)
		}
		for end > 1 && isBlankOrComment(lines[end-1]) {
			end--
		}
		list.Content, indent, insertion = append(list.Content, added.Content...), list.Column-1, value
	}

	laidOut, errDocument := encodeYAML(&document)
	text, errText := encodeYAML(insertion)
	if err := errors.Join(errDocument, errText); err != nil {
		return nil, err
	}
	var inserted strings.Builder
	for line := range strings.Lines(string(text)) {
		if strings.HasSuffix(lines[0], "\r\n") {
			line = strings.Replace(line, "\n", "\r\n", 1)
		}
		inserted.WriteString(strings.Repeat(" ", indent) + line)
	}
	spliced := []byte(strings.Join(slices.Insert(lines, end, inserted.String()), ""))
	if meanTheSame(spliced, laidOut) {
		return spliced, nil
	}
	return laidOut, nil
}

func indexOfKey(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// isBlankOrComment counts only comments in the first column, which belong to the next key.
func isBlankOrComment(line string) bool {
	return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#")
}

func meanTheSame(a, b []byte) bool {
	var valueA, valueB any
	return yaml.Unmarshal(a, &valueA) == nil && yaml.Unmarshal(b, &valueB) == nil && reflect.DeepEqual(valueA, valueB)
}

func encodeYAML(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(value)
	return text.Bytes(), err
}
