package decide

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
)

// An edit of an owner's spec is not paced. An autoscaler's write to the owner's scale subresource also
// changes the spec, but nobody has asked for a new build by it.

// SpecGeneration returns a number that changes with the spec of an owner, or 0 if there is no such number.
// A Deployment's generation counts its annotations too, and so each write of its record.
func SpecGeneration(id object.ID, owner metav1.Object) int64 {
	if id.GroupKind() == deploymentKind.GroupKind() {
		return 0
	}
	return owner.GetGeneration()
}

// SpecSum returns a checksum of an owner's spec. Each integer adds its value times the weight of
// its path. So two sums tell whether one integer alone has changed, although it is not known
// which field the scale subresource stands for until an autoscaler has written it.
func SpecSum(owner map[string]any) int64 { return sumOf("spec", owner["spec"]) }

func sumOf(path string, value any) (sum int64) {
	switch value := value.(type) {
	case int64:
		return value * weightOf(path)
	case map[string]any:
		for name, child := range value {
			sum += sumOf(path+"."+name, child)
		}
		return sum
	}
	encoded, _ := json.Marshal(value) // Decoded JSON always encodes.
	return hash64(fmt.Sprintf("%s=%s", path, encoded))
}

// weightOf has 31 bits, so that its product with a number of replicas cannot overflow.
func weightOf(path string) int64 { return hash64(path)&(1<<30-1) | 1<<30 }

func hash64(text string) int64 {
	sum := sha256.Sum256([]byte(text))
	return int64(binary.BigEndian.Uint64(sum[:])) //nolint:gosec // Any 64 bits will do.
}

// ScaledField returns the path of the field that was last written through an owner's scale subresource, or "".
func ScaledField(entries []metav1.ManagedFieldsEntry) string {
	for _, entry := range entries {
		var tree map[string]any
		if entry.Subresource != "scale" || entry.FieldsV1 == nil {
			continue
		}
		if json.Unmarshal([]byte(entry.FieldsV1.GetRawString()), &tree) == nil {
			return onlyField(tree)
		}
	}
	return ""
}

// onlyField returns the path of the field in a tree of managedFields that has a single field.
func onlyField(tree map[string]any) string {
	for key := range tree {
		if name, isField := strings.CutPrefix(key, "f:"); isField {
			return strings.TrimSuffix(name+"."+onlyField(object.Map(tree, key)), ".")
		}
	}
	return ""
}

// OnlyScaled reports whether two results of [SpecSum] differ in nothing but the scaled field.
func OnlyScaled(before, after int64, scaledField string) bool {
	return (after-before)%weightOf(scaledField) == 0
}

// FollowScale returns the step that gives a workload its desired replicas, and leaves the rest of it as it is.
func FollowScale(set ownership.Set, want *desired.Object, live *unstructured.Unstructured) Step {
	replicas := object.Replicas.Get(want.Enforced.Object)
	if live == nil || !set.Proves(live) || replicas == nil || replicas == object.Replicas.Get(live.Object) {
		return Step{Kind: None}
	}
	edit := ownership.Patch{Spec: map[string]any{"replicas": replicas}, Manager: set.Manager.Name}
	return Step{Kind: Update, Write: Scaled, Patch: edit}
}
