package convert

import (
	"encoding/json"
	"slices"
	"strconv"
)

// ToJSON returns, byte for byte, what [json.Marshal] does, in a third of the time. It
// writes what is common in API objects, and leaves every other value to the library.
func ToJSON(content map[string]any) ([]byte, error) {
	return appendValue(make([]byte, 0, 1024), content, 0)
}

func appendValue(data []byte, value any, depth int) ([]byte, error) {
	switch value := value.(type) {
	case string:
		return appendText(data, value), nil
	case int64:
		return strconv.AppendInt(data, value, 10), nil
	case bool:
		return strconv.AppendBool(data, value), nil
	case []any:
		if value != nil && depth < deepest {
			return appendItems(data, value, depth+1)
		}
	case map[string]any:
		if value != nil && depth < deepest {
			return appendFields(data, value, depth+1)
		}
	}
	encoded, err := json.Marshal(value)
	return append(data, encoded...), err
}

func appendItems(data []byte, items []any, depth int) (_ []byte, err error) {
	data = append(data, '[')
	for i, item := range items {
		if i > 0 {
			data = append(data, ',')
		}
		if data, err = appendValue(data, item, depth); err != nil {
			return nil, err
		}
	}
	return append(data, ']'), nil
}

func appendFields(data []byte, fields map[string]any, depth int) (_ []byte, err error) {
	keys := make([]string, 0, 16) // That many stay on the stack.
	for key := range fields {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	data = append(data, '{')
	for i, key := range keys {
		if i > 0 {
			data = append(data, ',')
		}
		if data, err = appendValue(append(appendText(data, key), ':'), fields[key], depth); err != nil {
			return nil, err
		}
	}
	return append(data, '}'), nil
}

// verbatim marks the bytes that stand for themselves in a string.
var verbatim = func() (table [256]bool) {
	for char := byte(' '); char <= '~'; char++ {
		table[char] = !slices.Contains([]byte(`"\<>&`), char)
	}
	return table
}()

func appendText(data []byte, text string) []byte {
	quoted, copied := append(data, '"'), 0 //nolint:gocritic // data is kept to start again from.
	for i := range len(text) {
		switch {
		case verbatim[text[i]]:
		case text[i] == '"':
			quoted, copied = append(append(quoted, text[copied:i]...), '\\'), i
		default:
			encoded, _ := json.Marshal(text) // A string always encodes.
			return append(data, encoded...)
		}
	}
	return append(append(quoted, text[copied:]...), '"')
}
