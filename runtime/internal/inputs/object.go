package inputs

import (
	"cmp"
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

// An Object is one version of an object. It never changes, so passes share it.
type Object struct {
	Kind    schema.GroupVersionKind
	Key     client.ObjectKey
	UID     types.UID
	Version string
	Content Content

	// labels are set for an object that comes from the server.
	labels metawatch.Labels
	// isLastContent marks an object that is gone, and is being created again.
	isLastContent bool
}

// Content is the whole of an Object.
type Content interface {
	// Into makes obj, typed or not, a copy of the content.
	Into(obj runtime.Object) error
}

// JSON is Content as the server sends it.
type JSON []byte

// Into implements Content.
func (data JSON) Into(obj runtime.Object) error { return convert.FromJSON(data, obj) }

// Into makes obj, typed or not, a copy of o.
func (o *Object) Into(obj runtime.Object) error {
	if err := o.Content.Into(obj); err != nil {
		return err
	}
	obj.GetObjectKind().SetGroupVersionKind(o.Kind) // The items of a built-in kind's list do not name it.
	return nil
}

// GetVersion returns the resourceVersion of o, or "" if o is nil.
func (o *Object) GetVersion() string {
	if o == nil {
		return ""
	}
	return o.Version
}

// parseObject takes over data, and decodes only its metadata.
func parseObject(of *discovery.Resource, data []byte) (*Object, error) {
	var partial metav1.PartialObjectMetadata
	if err := json.Unmarshal(data, &partial); err != nil {
		return nil, err
	}
	return &Object{
		Kind:    of.GroupVersionKind(),
		Key:     client.ObjectKeyFromObject(&partial),
		UID:     partial.UID,
		Version: partial.ResourceVersion,
		Content: JSON(data),
		labels:  metawatch.EncodeLabels(partial.Labels),
	}, nil
}

func compareKeys(a, b client.ObjectKey) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func byKey(a, b *Object) int { return compareKeys(a.Key, b.Key) }

// An objectID identifies an object, whichever version it is served in.
type objectID struct {
	kind schema.GroupKind
	key  client.ObjectKey
}

// String names the object for people, as "Secret shop/db".
func (id objectID) String() string { return strings.TrimSpace(id.kind.Kind + " " + nameOf(id.key)) }

func nameOf(key client.ObjectKey) string { return strings.Trim(key.String(), "/") }
