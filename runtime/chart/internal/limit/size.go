package limit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v2"
)

// The limits of one value that is printed, copied, compared or parsed.
const (
	maxItems     = 100_000
	maxValueText = 16 << 20
	maxNesting   = 200
)

// bytesPerItem is about what an entry of a map takes.
const bytesPerItem = 64

var (
	errTooManyItems = fmt.Errorf("a value has more than the limit of %d items", maxItems)
	errTooMuchText  = fmt.Errorf("a value has more than the limit of %d MiB of text", maxValueText>>20)
	errTooDeep      = fmt.Errorf("a value holds itself, or nests more deeply than the limit of %d levels", maxNesting)
)

// A Size describes a value with all that it holds. What it holds twice counts twice.
type Size struct {
	// Items counts the entries of maps and lists, at every depth.
	Items int
	// Text is about the length of the value as YAML.
	Text int
}

// Bytes returns about how much memory a copy of the value takes.
func (s Size) Bytes() int { return s.Text + s.Items*bytesPerItem }

// Measure returns the size of value, or an error if a function that walks all of it would not be safe.
func Measure(value any) (Size, error) {
	var size Size
	err := size.add(reflect.ValueOf(value), 0)
	return size, err
}

func (s *Size) add(value reflect.Value, depth int) error {
	switch value.Kind() {
	case reflect.String:
		s.Text += value.Len()
	case reflect.Interface, reflect.Pointer:
		return s.add(value.Elem(), depth)
	case reflect.Slice:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			s.Text += value.Len()
			break
		}
		for i := range value.Len() {
			if err := s.addItem(value.Index(i), depth+1); err != nil {
				return err
			}
		}
	case reflect.Map:
		for key, item := range value.Seq2() {
			if err := s.add(key, depth); err != nil {
				return err
			}
			if err := s.addItem(item, depth+1); err != nil {
				return err
			}
		}
	default: // Templates can put nothing into a struct.
	}
	if s.Text > maxValueText {
		return errTooMuchText
	}
	return nil
}

func (s *Size) addItem(item reflect.Value, depth int) error {
	s.Items++
	s.Text += 2 * depth // Its indentation.
	switch {
	case depth > maxNesting:
		return errTooDeep
	case s.Items > maxItems:
		return errTooManyItems
	}
	return s.add(item, depth)
}

// CheckJSON returns an error if a document has too many items to decode.
func CheckJSON(document []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(document))
	for range 2 * maxItems { // An entry of a map has two tokens.
		if _, err := decoder.Token(); err != nil {
			return nil //nolint:nilerr // It is the end, or an error that the real decoder reports.
		}
	}
	return errTooManyItems
}

// MeasureDocument returns about the size that a document of YAML, JSON or TOML will have once it is parsed.
// A parser takes hundreds of bytes for each item, so the items are first counted by their punctuation.
func MeasureDocument(text string) (Size, error) {
	size := Size{Text: len(text)}
	for _, mark := range []string{"\n", ",", "[", "{", "- ", "? "} {
		size.Items += strings.Count(text, mark)
	}
	if size.Items > maxItems {
		return size, errTooManyItems
	}
	if !strings.Contains(text, "&") || !strings.Contains(text, "*") {
		return size, nil
	}
	// An alias repeats what its anchor holds. Here the repeats still share their text.
	var parsed any
	_ = yaml.Unmarshal([]byte(text), &parsed) // The real parser reports the error.
	return Measure(parsed)
}
