package override

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
	k8sjson "sigs.k8s.io/json"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// sizeLimit is low because a strategic merge takes quadratic time in the length of a list.
const sizeLimit = 64 << 10

// parse returns the one object in text, or nil if there is none.
func parse(text []byte) (map[string]any, error) {
	if len(text) > sizeLimit {
		return nil, fmt.Errorf("the patch is larger than the limit of %d KiB", sizeLimit>>10)
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if !json.Valid(text) {
		var err error
		if text, err = toJSON(text); err != nil {
			return nil, err
		}
	}
	var value any
	repeated, err := k8sjson.UnmarshalStrict(text, &value, k8sjson.DisallowDuplicateFields)
	if err = errors.Join(append(repeated, err, object.CheckDepth(value))...); err != nil {
		return nil, err
	}
	patch, ok := value.(map[string]any)
	if !ok && value != nil {
		return nil, errors.New("the patch must have the shape of the object, as in {spec: {replicas: 2}}")
	}
	return patch, nil
}

// toJSON looks at the documents itself, since Kubernetes' decoder drops all but the
// first, and expands aliases to any size.
func toJSON(text []byte) ([]byte, error) {
	var only *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if only == nil {
				return []byte("null"), nil
			}
			if text, err = yaml.Marshal(only); err != nil {
				return nil, err
			}
			return sigsyaml.YAMLToJSONStrict(text)
		case err != nil:
			return nil, err
		case document.Content[0].ShortTag() == "!!null":
		case only != nil:
			return nil, errors.New("the patch has more than one document")
		case hasAlias(&document):
			return nil, errors.New("the patch may not use YAML aliases")
		default:
			only = &document
		}
	}
}

func hasAlias(n *yaml.Node) bool {
	return n.Kind == yaml.AliasNode || slices.ContainsFunc(n.Content, hasAlias)
}
