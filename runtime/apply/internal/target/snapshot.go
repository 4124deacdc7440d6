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
)

// A Snapshot is one version of an object, as it is held in memory: packed, beside
// the few fields that a pass reads of an object that has not changed. It never changes.
type Snapshot struct {
	types.NamespacedName
	UID     types.UID
	Version string

	labels unique.Handle[ourLabels]
	doc    pack.Doc
}

type ourLabels struct{ set, rollout string }

var setLabelPath, rolloutLabelPath = gjson.Escape(object.SetLabel), gjson.Escape(object.RolloutLabel)

// newSnapshot takes valid JSON, and decodes no more of it than it must.
func newSnapshot(packer *pack.Packer, data []byte) *Snapshot {
	s, labels := &Snapshot{doc: packer.Pack(data)}, ourLabels{}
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
			labels = ourLabels{value.Get(setLabelPath).Str, value.Get(rolloutLabelPath).Str}
		}
	}
	s.labels = unique.Make(labels)
	return s
}

// Set returns the value of the object's set label.
func (s *Snapshot) Set() string { return s.labels.Value().set }

// Rollout returns the value of the object's rollout label. s may be nil.
func (s *Snapshot) Rollout() string {
	if s == nil {
		return ""
	}
	return s.labels.Value().rollout
}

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

// Hash stands for which versions of which objects these are. The hashes of two lists add up to that of both.
func Hash(objects []*Snapshot) (sum same.Sum) {
	for _, obj := range objects {
		sum += same.Texts(string(obj.UID), obj.Version)
	}
	return sum
}
