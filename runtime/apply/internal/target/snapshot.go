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
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A Snapshot is one version of an object, as it is held in memory: packed, beside
// the few fields that a pass reads of an object that has not changed. It never changes.
type Snapshot struct {
	types.NamespacedName
	UID     types.UID
	Version string

	shared unique.Handle[shared]
	doc    pack.Doc
}

// shared are the fields of a Snapshot that many have alike, and that are held once for all of them.
type shared struct {
	set, rollout string
}

var setLabelPath, rolloutLabelPath = gjson.Escape(wellknown.SetLabel), gjson.Escape(wellknown.RolloutLabel)

// newSnapshot takes valid JSON, and decodes no more of it than it must.
func newSnapshot(packer *pack.Packer, data []byte) *Snapshot {
	s, labels := &Snapshot{doc: packer.Pack(data)}, shared{}
	for key, value := range gjson.GetBytes(data, "metadata").ForEach {
		switch key.Str {
		case "namespace":
			s.Namespace = unique.Make(value.Str).Value()
		case "name":
			s.Name = strings.Clone(value.Str)
		case "uid":
			s.UID = types.UID(strings.Clone(value.Str))
		case "resourceVersion":
			s.Version = strings.Clone(value.Str)
		case "labels":
			labels = shared{set: value.Get(setLabelPath).Str, rollout: value.Get(rolloutLabelPath).Str}
		}
	}
	s.shared = unique.Make(labels)
	return s
}

// Set returns the value of the object's set label.
func (s *Snapshot) Set() string { return s.shared.Value().set }

// Rollout returns the value of the object's rollout label. s may be nil.
func (s *Snapshot) Rollout() string {
	if s == nil {
		return ""
	}
	return s.shared.Value().rollout
}

// ID returns the identity of s, which is an object of the given resource.
func (s *Snapshot) ID(of *discovery.Resource) object.ID {
	return object.ID{Group: of.Group, Kind: of.Kind, Namespace: s.Namespace, Name: s.Name}
}

// Decode returns the object, or nil if s is nil.
func (s *Snapshot) Decode() (*unstructured.Unstructured, error) {
	if s == nil {
		return nil, nil
	}
	obj := &unstructured.Unstructured{}
	return obj, s.doc.Into(obj)
}

// Into decodes the object into obj, which may be typed or not.
func (s *Snapshot) Into(obj runtime.Object) error { return s.doc.Into(obj) }

// Is reports whether s and other are one version of one object.
func (s *Snapshot) Is(other *Snapshot) bool {
	return s == other || s != nil && other != nil && s.Version == other.Version && s.Version != "" && s.UID == other.UID
}

// Hash stands for which versions of which objects these are. The hashes of two lists add up to that of both.
func Hash(objects []*Snapshot) (sum same.Sum) {
	for _, obj := range objects {
		sum += same.Texts(string(obj.UID), obj.Version)
	}
	return sum
}
