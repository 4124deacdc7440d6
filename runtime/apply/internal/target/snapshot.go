package target

import (
	"strings"
	"unique"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pack"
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
	set string
	// mark is nil unless the object holds a place among the paced rollouts.
	mark *decide.MarkedWorkload
}

var setLabelPath, rolloutLabelPath = gjson.Escape(wellknown.SetLabel), gjson.Escape(wellknown.RolloutLabel)

// newSnapshot takes valid JSON, and decodes no more of it than it must.
func newSnapshot(packer *pack.Packer, data []byte) *Snapshot {
	s := &Snapshot{doc: packer.Pack(data)}
	var labels gjson.Result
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
			labels = value
		}
	}
	common := shared{set: labels.Get(setLabelPath).Str}
	if labels.Get(rolloutLabelPath).Exists() {
		common.mark = s.readMark()
	}
	s.shared = unique.Make(common)
	return s
}

func (s *Snapshot) readMark() *decide.MarkedWorkload {
	live, err := s.Decode()
	if err != nil {
		return nil // The pass over its set meets the same error, and reports it.
	}
	if mark, marked := decide.MarkOf(live); marked {
		return &mark
	}
	return nil
}

// Set returns the value of the object's set label.
func (s *Snapshot) Set() string { return s.shared.Value().set }

// Mark returns false unless the object holds a place among the paced rollouts. s may be nil.
func (s *Snapshot) Mark() (decide.MarkedWorkload, bool) {
	if s == nil || s.shared.Value().mark == nil {
		return decide.MarkedWorkload{}, false
	}
	return *s.shared.Value().mark, true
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

// Hash stands for which versions of which objects these are. The hashes of two lists add up to the hash of both.
func Hash(objects []*Snapshot) (sum same.Sum) {
	for _, obj := range objects {
		sum += same.Texts(string(obj.UID), obj.Version)
	}
	return sum
}
