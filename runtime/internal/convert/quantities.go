package convert

import (
	"bytes"
	"errors"
	"reflect"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	k8sjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// ErrExcessiveQuantity is the error for a quantity such as 1e-999999999. Kubernetes' parser, which
// the API server uses too, spells out every digit of a quantity, and cannot be interrupted.
var ErrExcessiveQuantity = errors.New("the quantity is too large or too precise: write it like 500m or 2Gi")

const longestQuantity = 1000

var (
	longExponent = regexp.MustCompile(`^[-+]?[0-9.]*[eE][-+]?0*[1-9][0-9]{3,}$`)
	anyQuantity  = regexp.MustCompile(`^[-+]?[0-9.]+[eEinumkKMGTP]*[-+]?[0-9]*$`)
)

// IsExcessiveQuantity reports whether text reads as a quantity that is too costly to parse or to compare.
func IsExcessiveQuantity(text []byte) bool {
	text = bytes.TrimSpace(text)
	if len(text) == 0 || text[0] > '9' && text[0] != 'e' && text[0] != 'E' { // Most text needs no closer look.
		return false
	}
	return longExponent.Match(text) || len(text) > longestQuantity && anyQuantity.Match(text)
}

// CheckQuantities returns ErrExcessiveQuantity, with the path of the field, if decoding
// content into the struct goType would parse such a quantity.
func CheckQuantities(content map[string]any, goType reflect.Type) error {
	if !hasExcessiveText(content) {
		return nil
	}
	check := func(part map[string]any) error {
		data, err := k8sjson.Marshal(part)
		if err != nil {
			return err
		}
		return checkEncodedQuantities(data, goType)
	}
	if err := check(content); err != nil {
		return jsonpath.AtFault(content, err, jsonpath.ToField, check)
	}
	return nil
}

func hasExcessiveText(value any) bool {
	switch value := value.(type) {
	case string:
		return IsExcessiveQuantity([]byte(value))
	case []any:
		return slices.ContainsFunc(value, hasExcessiveText)
	case map[string]any:
		for _, child := range value {
			if hasExcessiveText(child) {
				return true
			}
		}
	}
	return false
}

// checkEncodedQuantities must tell a quantity from the same text in a string field, where it may be
// a commit's hash. So it spoils each such text, and finds out whether the decoder then rejects a quantity.
func checkEncodedQuantities(data []byte, goType reflect.Type) error {
	spoiled := spoilExcessiveQuantities(data)
	if spoiled == nil {
		return nil
	}
	err := k8sjson.Unmarshal(spoiled, reflect.New(goType).Interface())
	if errors.Is(err, resource.ErrFormatWrong) {
		return ErrExcessiveQuantity
	}
	return err
}

// spoilExcessiveQuantities returns a copy of the JSON in data in which each string that reads as an
// excessive quantity starts with a letter instead. It returns nil if there is no such string.
func spoilExcessiveQuantities(data []byte) (spoiled []byte) {
	offset := 0
	for text := range bytes.SplitSeq(data, []byte(`"`)) {
		if IsExcessiveQuantity(text) {
			if spoiled == nil {
				spoiled = bytes.Clone(data)
			}
			spoiled[offset] = 'a' // Hexadecimal and base64 stay valid.
		}
		offset += len(text) + 1
	}
	return spoiled
}
