package live

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/pack"
)

// A wire lists and watches the objects in a scope as snapshots. The dynamic client
// would decode each of them whole, only for it to be encoded again.
type wire struct {
	scope
	selector string
	server   rest.Interface
	packer   *pack.Packer
}

func (v *View) wire(in scope, selector string) wire {
	return wire{scope: in, selector: selector, server: v.server.REST, packer: v.packer(in.resource.GroupKind(), false)}
}

// An arrival is a Snapshot in the form that client-go's pager and reflector handle.
type arrival struct {
	metav1.PartialObjectMetadata
	snapshot *Snapshot
}

func (a *arrival) DeepCopyObject() runtime.Object {
	return &arrival{*a.DeepCopy(), a.snapshot}
}

func snapshotOf(item any) *Snapshot { return item.(*arrival).snapshot } // A wire yields nothing else.

func (w wire) arrival(data []byte) *arrival {
	a := &arrival{snapshot: newSnapshot(w.packer, data)}
	a.Namespace, a.Name, a.ResourceVersion = a.snapshot.Namespace, a.snapshot.Name, a.snapshot.Version
	return a
}

func (w wire) request(options metav1.ListOptions) *rest.Request {
	options.LabelSelector = w.selector
	return w.server.Get().AbsPath(object.APIPath(w.resource.GroupVersion())).NamespaceIfScoped(w.namespace, w.namespace != "").Resource(w.resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).SetHeader("Accept", "application/json")
}

func (w wire) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	result := w.request(options).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	var page struct {
		Metadata metav1.ListMeta
		Items    []json.RawMessage
	}
	data, _ := result.Raw()
	if err := json.Unmarshal(data, &page); err != nil {
		return nil, err
	}
	list := &internalversion.List{ListMeta: page.Metadata}
	for _, item := range page.Items {
		if !gjson.GetBytes(item, "kind").Exists() { // A built-in kind's list names it only once.
			item = fmt.Appendf(nil, `{"kind":%q,"apiVersion":%q,%s`, w.resource.Kind, w.resource.GroupVersion(), item[1:])
		}
		list.Items = append(list.Items, w.arrival(item))
	}
	return list, nil
}

func (w wire) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := w.request(options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(events{w, body, json.NewDecoder(body)}, reporter), nil
}

// events is the watch.Decoder of a wire.
type events struct {
	wire   wire
	body   io.Closer
	stream *json.Decoder
}

func (e events) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType
		Object json.RawMessage
	}
	if err := e.stream.Decode(&event); err != nil {
		return "", nil, err
	}
	var obj runtime.Object
	switch event.Type {
	case watch.Error:
		obj = &metav1.Status{}
	case watch.Bookmark:
		obj = &arrival{}
	default:
		return event.Type, e.wire.arrival(event.Object), nil
	}
	return event.Type, obj, json.Unmarshal(event.Object, obj)
}

func (e events) Close() { _ = e.body.Close() }
