package verify

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/flat"
)

// shortestSecret is the length below which a value would be found in any text.
const shortestSecret = 4

// A secretValue is the value of one key of a Secret.
type secretValue struct{ secret, key, value string }

// checkSecrets reports each value of a Secret that shows in an object of another kind, or in status.
func (v *verifier) checkSecrets(s *sample) {
	for _, x := range s.all() {
		leaked, field, found := v.findLeak(s, x.admitted, x.rendering)
		if !found {
			continue
		}
		what := fmt.Sprintf("the key %s of the Secret %s shows in %s", leaked.key, leaked.secret, field)
		f := finding{bug: leaksSecret, field: x.field, what: what, cause: leaked.key}
		f.owners = []map[string]any{x.written}
		v.report(f, func(owners []map[string]any) bool {
			again, _, _ := v.findLeak(s, owners[0], v.render(owners[0], s.inputs))
			return again.key == leaked.key
		})
	}
}

func (v *verifier) findLeak(s *sample, owner map[string]any, r rendering) (_ secretValue, at flat.Field, found bool) {
	// A value that the renderer has made up cannot be elsewhere by chance.
	for _, obj := range r.objects {
		for _, made := range valuesOf(obj) {
			inData := flat.Field{Object: describe(obj), Path: jsonpath.Child("data", made.key)}
			inStringData := flat.Field{Object: describe(obj), Path: jsonpath.Child("stringData", made.key)}
			at, found = shownIn(r, made.value)
			if found && (r.isRandom(inData) || r.isRandom(inStringData)) {
				return made, at, true
			}
		}
	}

	// A sample's value, such as "admin", can. So another value must show in its place too.
	for i, input := range s.inputs {
		for _, given := range valuesOf(input.(*unstructured.Unstructured)) {
			if _, shown := shownIn(r, given.value); !shown {
				continue
			}
			other := given
			other.value += "7"
			at, found = shownIn(v.renderOnce(owner, withValue(s.inputs, i, other)), other.value)
			if found {
				return given, at, true
			}
		}
	}
	return secretValue{}, flat.Field{}, false
}

// valuesOf returns nothing for an object that is no Secret.
func valuesOf(obj *unstructured.Unstructured) (values []secretValue) {
	var secret corev1.Secret
	if obj.GroupVersionKind() != corev1.SchemeGroupVersion.WithKind("Secret") || convert.Into(obj, &secret) != nil {
		return nil
	}
	all := map[string]string{}
	for key, value := range secret.Data {
		all[key] = string(value)
	}
	maps.Copy(all, secret.StringData)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if value := strings.TrimSpace(all[key]); len(value) >= shortestSecret && !isPublic(key) {
			values = append(values, secretValue{secret: secret.Name, key: key, value: value})
		}
	}
	return values
}

// isPublic reports whether a key holds a certificate, which others need in order to trust it.
func isPublic(key string) bool { return strings.HasSuffix(key, ".crt") }

func withValue(inputs []client.Object, i int, v secretValue) []client.Object {
	changed := inputs[i].(*unstructured.Unstructured).DeepCopy()
	_ = unstructured.SetNestedField(changed.Object, v.value, "stringData", v.key) // It is a Secret, so that is a map.
	return slices.Replace(slices.Clone(inputs), i, i+1, client.Object(changed))
}

// shownIn finds a value, as it is or in base64, outside the Secrets of a rendering.
func shownIn(r rendering, value string) (at flat.Field, found bool) {
	encoded, _ := json.Marshal(value) // A string always encodes.
	spellings := []string{strings.Trim(string(encoded), `"`), base64.StdEncoding.EncodeToString([]byte(value))}
	for _, field := range flat.Diff(r.fields, nil) {
		shows := func(spelling string) bool { return strings.Contains(r.fields[field], spelling) }
		if !isSecret(field.Object) && slices.ContainsFunc(spellings, shows) {
			return field, true
		}
	}
	return flat.Field{}, false
}
