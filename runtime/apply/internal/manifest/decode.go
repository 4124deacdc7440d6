// Package manifest reads objects from YAML and JSON.
package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8syaml "k8s.io/apimachinery/pkg/util/yaml"
	k8sjson "sigs.k8s.io/json"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/redact"
)

const (
	sizeLimit = 32 << 20
	// faultLimit is how many broken documents are worth naming.
	faultLimit = 100
)

var errTooLarge = fmt.Errorf("the manifests are larger than the limit of %d MiB", sizeLimit>>20)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns the objects in r, with other tools' policy turned into ours.
func Decode(r io.Reader) ([]*unstructured.Unstructured, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), sizeLimit+1))
	if err != nil {
		return nil, fmt.Errorf("read manifests: %w", err)
	}
	if len(text) > sizeLimit {
		return nil, errTooLarge
	}
	var objects []*unstructured.Unstructured
	var errs []error
	checker, values := &yamlChecker{room: sizeLimit - len(text)}, 0
	// The YAML reader drops a last line that has no line end and exactly fills its buffer.
	lines := strings.TrimSuffix(lineEnds.Replace(string(text)), "\n") + "\n"
	documents := k8syaml.NewYAMLReader(bufio.NewReader(strings.NewReader(lines)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, errors.Join(errs...)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: only a comment may follow the --- that ends it", number)
		}
		decoded, err := decodeDocument(document, checker, &values)
		if err != nil {
			errs = append(errs, fmt.Errorf("document %d: %w", number, err))
		}
		if len(errs) == faultLimit || checker.room < 0 || values > valueLimit {
			return nil, errors.Join(append(errs, errors.New("later documents were not read"))...)
		}
		objects = append(objects, decoded...)
	}
}

// decodeDocument reads what lies between two "---", which in JSON may be several values.
// It adds their weight to total.
func decodeDocument(document []byte, checker *yamlChecker, total *int) ([]*unstructured.Unstructured, error) {
	values, err := toJSON(document, checker)
	if err != nil {
		return nil, redact.ParserError(err)
	}
	var objects []*unstructured.Unstructured
	for _, raw := range values {
		if err := checkSeparators(raw, true); err != nil {
			return nil, err
		}
		var value any
		repeated, err := k8sjson.UnmarshalStrict(raw, &value, k8sjson.DisallowDuplicateFields)
		if err := errors.Join(errors.Join(repeated...), err, object.CheckDepth(value)); err != nil {
			return nil, redact.ParserError(err)
		}
		*total += weight(value)
		if *total > valueLimit {
			return nil, errTooManyValues
		}
		unpacked, err := unpack(value)
		if err != nil {
			return nil, err
		}
		objects = append(objects, unpacked...)
	}
	return objects, nil
}

// toJSON reads a stream of JSON values, which is not YAML, or else one YAML value.
func toJSON(document []byte, checker *yamlChecker) (values []json.RawMessage, err error) {
	for stream := json.NewDecoder(bytes.NewReader(document)); err == nil; {
		var value json.RawMessage
		err = stream.Decode(&value)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		values = append(values, value)
	}
	if err := checkSeparators(document, false); err != nil {
		return nil, err
	}
	if err := checker.check(document); err != nil {
		return nil, err
	}
	value, err := sigsyaml.YAMLToJSON(document)
	return []json.RawMessage{value}, err
}

// unpack returns the object that value is, or the objects in it if it is a list.
func unpack(value any) ([]*unstructured.Unstructured, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case []any:
		var objects []*unstructured.Unstructured
		for i, item := range value {
			unpacked, err := unpack(item)
			if err != nil {
				return nil, fmt.Errorf("item %d: %w", i+1, err)
			}
			objects = append(objects, unpacked...)
		}
		return objects, nil
	case map[string]any:
		obj := &unstructured.Unstructured{Object: value}
		if items, ok := value["items"]; ok && strings.HasSuffix(obj.GetKind(), "List") && obj.GetName() == "" {
			return unpack(inheritKind(obj, items))
		}
		return []*unstructured.Unstructured{obj}, check(obj)
	}
	return nil, errors.New("it is not a Kubernetes object")
}

// inheritKind completes the items of a typed list, which the server sends without their kind.
func inheritKind(list *unstructured.Unstructured, items any) any {
	for _, item := range object.Items(items) {
		if item["kind"] == nil && item["apiVersion"] == nil {
			item["apiVersion"], item["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
		}
	}
	return items
}

func check(obj *unstructured.Unstructured) error {
	kind := obj.GroupVersionKind()
	if kind.Version == "" || kind.Kind == "" {
		return errors.New("apiVersion and kind must be set")
	}
	err := translate(obj)
	if err == nil {
		_, _, err = object.Normalise(obj, kind, nil)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", strings.TrimSpace(kind.Kind+" "+obj.GetName()+obj.GetGenerateName()), err)
	}
	return nil
}
