// Package ownership says which objects belong to a set: by their labels, their proof
// of membership and their owner references.
package ownership

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A Manager is the name under which an applier writes.
type Manager struct {
	// Name is the field manager.
	Name string
	// Slug stands for Name where only a DNS label fits.
	Slug string
	// Finalizer holds an owner until the manager's sets are torn down.
	Finalizer string

	recordKey string
}

// NewManager returns the Manager for a field manager's name.
func NewManager(name string) (Manager, error) {
	if err := metavalidation.ValidateFieldManager(name, field.NewPath("FieldManager")).ToAggregate(); err != nil {
		return Manager{}, err
	}
	slug := Slug(name)
	prefix := slug + "." + wellknown.Domain
	return Manager{Name: name, Slug: slug, Finalizer: prefix + "/dependents", recordKey: prefix + "/set"}, nil
}

// RecordManager is the field manager for writes to owners. It differs from Name because an
// owner may itself be applied under Name.
func (m Manager) RecordManager() string { return m.Slug + "-record" }

// ReplicasManager is the field manager that holds the replicas which we stopped setting.
func (m Manager) ReplicasManager() string { return m.Slug + "-replicas" }

// CarryOverManager is the field manager that holds others' labels and annotations on an object that we recreated.
func (m Manager) CarryOverManager() string { return m.Slug + "-carried" }

// RolloutManager is the field manager of the label that holds a place among the paced rollouts.
func (m Manager) RolloutManager() string { return m.Slug + "-rollout" }

// longestSlug leaves room for the prefix of a record's key.
const longestSlug = 50

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// Slug returns name if it is a short DNS label, and otherwise a label that stands for it.
func Slug(name string) string {
	if name == "" || len(name) <= longestSlug && len(validation.IsDNS1123Label(name)) == 0 {
		return name
	}
	const hashLength = 10
	readable := notInSlug.ReplaceAllString(strings.ToLower(name), "-")
	readable = strings.Trim(readable[:min(len(readable), longestSlug-hashLength-1)], "-")
	return strings.TrimPrefix(readable+"-"+object.Hash(name)[:hashLength], "-")
}

// An Owner is the object that a set is applied for.
type Owner struct {
	object.ID
	APIVersion string
	UID        types.UID
}

// Hash stands for the owner where only a label value fits.
func (o Owner) Hash() string { return object.Hash(o.Key()) }

// Is reports whether ref names an object of the owner's kind and name, in any incarnation.
func (o Owner) Is(ref *metav1.OwnerReference) bool {
	group, _, named := strings.Cut(ref.APIVersion, "/")
	return ref.Kind == o.Kind && ref.Name == o.Name && (named && group == o.Group || !named && o.Group == "")
}

// A Set is the objects that one manager applies for one owner under one name.
type Set struct {
	Manager Manager
	// Name is a slug, and empty for the default set.
	Name  string
	Owner Owner
	// Hash is the value of the set label. It leaves out the owner's UID, so that a
	// set restored from a backup is the same set.
	Hash string
}

// NewSet returns the set of that manager, name and owner.
func NewSet(manager Manager, name string, owner Owner) Set {
	return Set{Manager: manager, Name: name, Owner: owner, Hash: object.Hash(manager.Slug, name, owner.Key())}
}

// RecordKey is the annotation of the owner that holds the set's record.
func (s Set) RecordKey() string {
	if s.Name == "" {
		return s.Manager.recordKey
	}
	return s.Manager.recordKey + "." + s.Name
}

// RecordedSets returns the names of the manager's sets that have a record on owner, sorted.
func (m Manager) RecordedSets(owner metav1.Object) []string {
	var names []string
	for _, key := range slices.Sorted(maps.Keys(owner.GetAnnotations())) {
		if rest, ok := strings.CutPrefix(key, m.recordKey); ok && (rest == "" || rest[0] == '.') {
			names = append(names, strings.TrimPrefix(rest, "."))
		}
	}
	return names
}

// A Proof is the member annotation. It names the object that carries it, so a
// copy on another object proves nothing.
type Proof struct {
	Manager string `json:"manager"`
	Set     string `json:"set,omitempty"`
	Owner   string `json:"owner"`
	Object  string `json:"object"`
}

// ProofOf returns the proof on live, if it has one that is about live itself.
func ProofOf(live *unstructured.Unstructured) (Proof, bool) {
	var proof Proof
	err := json.Unmarshal([]byte(object.Annotation(live, wellknown.MemberAnnotation)), &proof)
	return proof, err == nil && proof.Object == object.IDOf(live).Key()
}

// OwnerID returns the owner that the proof names.
func (p Proof) OwnerID() object.ID {
	id, _ := object.ParseKey(p.Owner)
	return id
}

// String names the set for people.
func (p Proof) String() string {
	if p.Set == "" {
		return fmt.Sprintf("%s (applied by %s)", p.OwnerID(), p.Manager)
	}
	return fmt.Sprintf("%s (set %q, applied by %s)", p.OwnerID(), p.Set, p.Manager)
}

func (s Set) proof(id object.ID) string {
	proof := Proof{Manager: s.Manager.Slug, Set: s.Name, Owner: s.Owner.Key(), Object: id.Key()}
	data, _ := json.Marshal(proof) // It cannot fail.
	return string(data)
}

// Proves reports whether live carries proof that it belongs to s.
func (s Set) Proves(live *unstructured.Unstructured) bool {
	return object.Annotation(live, wellknown.MemberAnnotation) == s.proof(object.IDOf(live))
}

// Released reports whether s released live.
func (s Set) Released(live *unstructured.Unstructured) bool {
	return object.Annotation(live, wellknown.ReleasedAnnotation) == s.proof(object.IDOf(live))
}

// Labels reports whether live carries the label of s, as members and their copies do.
func (s Set) Labels(live *unstructured.Unstructured) bool {
	return object.Label(live, wellknown.SetLabel) == s.Hash
}

// MayRefer reports whether Kubernetes allows id an owner reference to the set's owner.
func (s Set) MayRefer(id object.ID) bool {
	return s.Owner.Namespace == "" || s.Owner.Namespace == id.Namespace
}
