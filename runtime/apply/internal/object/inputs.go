package object

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// inputFields lists each place in a pod's spec that names a ConfigMap or Secret whose data its
// containers see. Pull secrets and the credentials of volume plugins are not among them,
// since the node reads those whenever it needs them.
var inputFields = map[string][]Path{
	ConfigMap.Kind: patterns(
		"volumes[*].configMap.name",
		"volumes[*].projected.sources[*].configMap.name",
		"containers[*].env[*].valueFrom.configMapKeyRef.name",
		"containers[*].envFrom[*].configMapRef.name",
	),
	Secret.Kind: patterns(
		"volumes[*].secret.secretName",
		"volumes[*].projected.sources[*].secret.name",
		"containers[*].env[*].valueFrom.secretKeyRef.name",
		"containers[*].envFrom[*].secretRef.name",
	),
}

func patterns(texts ...string) (all []Path) {
	for _, text := range texts {
		all = append(all, jsonpath.Pattern(text))
	}
	return all
}

// Inputs returns the ConfigMaps and Secrets that the pods of obj read, sorted.
func Inputs(obj *unstructured.Unstructured) (inputs []ID) {
	spec := PodSpec(obj.Object)
	containers, _ := spec["containers"].([]any)
	initContainers, _ := spec["initContainers"].([]any)
	pod := map[string]any{"volumes": spec["volumes"], "containers": slices.Concat(containers, initContainers)}
	for kind, places := range inputFields {
		for _, place := range places {
			for _, value := range place.Matches(pod) {
				if name, _ := value.(string); name != "" {
					inputs = append(inputs, ID{Kind: kind, Namespace: obj.GetNamespace(), Name: name})
				}
			}
		}
	}
	slices.SortFunc(inputs, ID.Compare)
	return slices.Compact(inputs)
}

// A DataSum stands for the data of a ConfigMap or Secret.
type DataSum [16]byte

// SumData returns the sum of obj's data. The sum of a Secret is keyed with its UID, so that
// those who may not read the Secret cannot test guesses against it.
func SumData(obj *unstructured.Unstructured) (sum DataSum) {
	var key []byte
	if obj.GetKind() == Secret.Kind {
		key = []byte(obj.GetUID())
	}
	mac := hmac.New(sha256.New, key)
	for _, field := range DataFields {
		data := Map(obj.Object, field)
		for _, name := range slices.Sorted(maps.Keys(data)) {
			value, _ := data[name].(string)
			fmt.Fprintf(mac, "%s %s %d %s", field, name, len(value), value)
		}
	}
	copy(sum[:], mac.Sum(nil))
	return sum
}
