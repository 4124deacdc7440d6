package live

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/pack"
)

// A Snapshot is one version of an object, as it is held in memory: packed, beside
// the few fields that a pass reads of an object that has not changed.
type Snapshot struct {
	types.NamespacedName
	UID     types.UID
	Version string

	set string // the value of the set label
	doc pack.Doc
}

var setLabelPath = "labels." + gjson.Escape(object.SetLabel)

// newSnapshot takes valid JSON, and decodes no more of it than it must.
func newSnapshot(packer *pack.Packer, data []byte) *Snapshot {
	metadata := gjson.GetBytes(data, "metadata")
	field := func(path string) string { return strings.Clone(metadata.Get(path).Str) }
	return &Snapshot{
		NamespacedName: types.NamespacedName{Namespace: field("namespace"), Name: field("name")},
		UID:            types.UID(field("uid")), Version: field("resourceVersion"),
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

// Metadata is like Open, for a caller that needs no more than that.
func (s *Snapshot) Metadata() *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{}
	_ = json.Unmarshal(s.doc.JSON(), obj) // It came from the server.
	return obj
}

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
