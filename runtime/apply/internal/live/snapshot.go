package live

import (
	"hash/maphash"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/pack"
)

// A Snapshot is one version of an object, as it is held in memory: packed, beside
// the few fields that a pass reads of an object that has not changed.
type Snapshot struct {
	types.NamespacedName
	Birth   Birth
	Version string

	set string // the value of the set label
	doc pack.Doc
}

// A Birth stands for a UID in an eighth of its room. Two have the same by a chance of 1 in 2^64.
type Birth uint64

var seed = maphash.MakeSeed()

// BirthOf returns the Birth of the object with uid.
func BirthOf(uid types.UID) Birth { return Birth(maphash.String(seed, string(uid))) }

var setLabelPath = "labels." + gjson.Escape(object.SetLabel)

// newSnapshot takes valid JSON, and decodes no more of it than it must.
func newSnapshot(packer *pack.Packer, data []byte) *Snapshot {
	metadata := gjson.GetBytes(data, "metadata")
	field := func(path string) string { return strings.Clone(metadata.Get(path).Str) }
	return &Snapshot{
		NamespacedName: types.NamespacedName{Namespace: field("namespace"), Name: field("name")},
		Birth:          BirthOf(types.UID(metadata.Get("uid").Str)), Version: field("resourceVersion"),
		set: field(setLabelPath), doc: packer.Pack(data),
	}
}

// ID returns the identity of s, which is an object of resource.
func (s *Snapshot) ID(resource *object.Resource) object.ID {
	return object.ID{Group: resource.Group, Kind: resource.Kind, Namespace: s.Namespace, Name: s.Name}
}

// Open returns the whole object, decoded anew, or nil if s is nil.
func (s *Snapshot) Open() *unstructured.Unstructured {
	if s == nil {
		return nil
	}
	return object.Unpack(s.doc)
}

// Into makes obj, typed or not, the object that s is.
func (s *Snapshot) Into(obj runtime.Object) error { return object.Decode(s.doc.JSON(), obj) }

// is reports whether s and other are one version of one object.
func (s *Snapshot) is(other *Snapshot) bool {
	return s == other || s.Version == other.Version && s.Version != ""
}

// Pack returns a Snapshot of an answer of the server.
func (v *View) Pack(kind schema.GroupKind, answer metav1.Object) *Snapshot {
	data, _ := json.Marshal(answer) // It was decoded from JSON.
	return newSnapshot(v.packer(kind, false), data)
}

// snapshot is like Pack, but shares what a watch holds.
func (v *View) snapshot(resource *object.Resource, answer *unstructured.Unstructured) *Snapshot {
	if held := v.Cached(resource, object.IDOf(answer)); held != nil && held.Version == answer.GetResourceVersion() {
		return held
	}
	return v.Pack(resource.GroupKind(), answer)
}

// A shape is a class of documents that are alike.
type shape struct {
	kind    schema.GroupKind
	desired bool
}

// DesiredPacker returns the packer for desired objects of kind.
func (v *View) DesiredPacker(kind schema.GroupKind) *pack.Packer { return v.packer(kind, true) }

func (v *View) packer(kind schema.GroupKind, desired bool) *pack.Packer {
	v.mu.Lock()
	defer v.mu.Unlock()
	key := shape{kind, desired}
	if v.packers[key] == nil {
		v.packers[key] = &pack.Packer{Secret: kind == object.Secret}
	}
	return v.packers[key]
}
