package object

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// inputFields lists each place in a pod's spec that names a ConfigMap or Secret whose data its
// containers see. Pull secrets and the credentials of volume plugins are not among them,
// since the node reads those whenever it needs them.
var inputFields = map[string]string{
	"volumes.configMap.name":                   ConfigMap.Kind,
	"volumes.secret.secretName":                Secret.Kind,
	"volumes.projected.sources.configMap.name": ConfigMap.Kind,
	"volumes.projected.sources.secret.name":    Secret.Kind,

	"containers.env.valueFrom.configMapKeyRef.name": ConfigMap.Kind,
	"containers.env.valueFrom.secretKeyRef.name":    Secret.Kind,
	"containers.envFrom.configMapRef.name":          ConfigMap.Kind,
	"containers.envFrom.secretRef.name":             Secret.Kind,
}

// Inputs returns the ConfigMaps and Secrets that the pods of obj read, sorted.
func Inputs(obj *unstructured.Unstructured) (inputs []ID) {
	spec := PodSpec(obj.Object)
	containers, _ := spec["containers"].([]any)
	initContainers, _ := spec["initContainers"].([]any)
	pod := map[string]any{"volumes": spec["volumes"], "containers": slices.Concat(containers, initContainers)}
	for at, kind := range inputFields {
		for _, name := range stringsAt(pod, strings.Split(at, ".")) {
			inputs = append(inputs, ID{Kind: kind, Namespace: obj.GetNamespace(), Name: name})
		}
	}
	slices.SortFunc(inputs, ID.Compare)
	return slices.Compact(inputs)
}

// stringsAt follows names through value, and through every item of each list on the way.
func stringsAt(value any, names []string) (found []string) {
	switch value := value.(type) {
	case string:
		if len(names) == 0 && value != "" {
			return []string{value}
		}
	case []any:
		for _, item := range value {
			found = append(found, stringsAt(item, names)...)
		}
	case map[string]any:
		if len(names) > 0 {
			return stringsAt(value[names[0]], names[1:])
		}
	}
	return found
}

// A DataSum stands for the data of a ConfigMap or Secret.
type DataSum [16]byte

// SumData returns the sum of obj's data. That of a Secret is keyed with its UID, so that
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
