package target

import (
	"strings"
	"unique"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/pack"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// A Snapshot is one version of an object, as it is held in memory: packed, beside
// the few fields that a pass reads of an object that has not changed. It never changes.
type Snapshot struct {
	types.NamespacedName
	UID     types.UID
	Version string

	set unique.Handle[string]
	doc pack.Doc
}

var setLabelPath = "labels." + gjson.Escape(object.SetLabel)

// newSnapshot takes valid JSON, and decodes no more of it than it must.
func newSnapshot(packer *pack.Packer, data []byte) *Snapshot {
	meta := gjson.GetBytes(data, "metadata")
	text := func(path string) string { return strings.Clone(meta.Get(path).Str) }
	return &Snapshot{
		NamespacedName: types.NamespacedName{Namespace: unique.Make(meta.Get("namespace").Str).Value(), Name: text("name")},
		UID:            types.UID(text("uid")), Version: text("resourceVersion"),
		set: unique.Make(meta.Get(setLabelPath).Str), doc: packer.Pack(data),
	}
}

// Set returns the value of the object's set label.
func (s *Snapshot) Set() string { return s.set.Value() }

// ID returns the identity of s, which is an object of the given resource.
func (s *Snapshot) ID(of *discovery.Resource) object.ID {
	return object.ID{Group: of.Group, Kind: of.Kind, Namespace: s.Namespace, Name: s.Name}
}

// Decode returns the whole object, or nil if s is nil.
func (s *Snapshot) Decode() (*unstructured.Unstructured, error) {
	if s == nil {
		return nil, nil
	}
	obj := &unstructured.Unstructured{}
	return obj, s.Into(obj)
}

// Into makes obj, typed or not, the object that s is.
func (s *Snapshot) Into(obj runtime.Object) error { return s.doc.Into(obj) }

// Is reports whether s and other are one version of one object.
func (s *Snapshot) Is(other *Snapshot) bool {
	return s == other || s != nil && other != nil && s.Version == other.Version && s.Version != "" && s.UID == other.UID
}
