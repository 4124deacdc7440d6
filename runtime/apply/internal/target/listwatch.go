package target

import (
	"context"
	"encoding/json"
	"errors"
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
	"k8s.io/client-go/tools/pager"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/apiserver"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pack"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A listWatcher lists and watches the objects in a scope as snapshots. The dynamic client
// would decode each of them whole, only for it to be encoded again.
type listWatcher struct {
	scope
	selector string
	server   *apiserver.Client
	packer   *pack.Packer
}

func (c *Cluster) listWatcher(in scope, selector string) listWatcher {
	return listWatcher{scope: in, selector: selector, server: c.Client, packer: c.packers.For(in.resource.GroupKind())}
}

func selectorOf(m ownership.Manager) string { return wellknown.ManagerLabel + "=" + m.Slug }

// A watchItem is a Snapshot in the form that client-go's pager and reflector handle.
type watchItem struct {
	metav1.PartialObjectMetadata
	snapshot *Snapshot
}

func (w *watchItem) DeepCopyObject() runtime.Object { return &watchItem{*w.DeepCopy(), w.snapshot} }

func snapshotOf(item any) *Snapshot { return item.(*watchItem).snapshot } // A listWatcher yields nothing else.

func (l listWatcher) item(data []byte) *watchItem {
	w := &watchItem{snapshot: newSnapshot(l.packer, data)}
	w.Namespace, w.Name, w.ResourceVersion = w.snapshot.Namespace, w.snapshot.Name, w.snapshot.Version
	return w
}

func (l listWatcher) request(options metav1.ListOptions) *rest.Request {
	options.LabelSelector = l.selector
	return l.server.Request(http.MethodGet, &l.resource, l.namespace).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// all lists every page.
func (l listWatcher) all(ctx context.Context) (objects []*Snapshot, err error) {
	err = pager.New(l.list).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		objects = append(objects, snapshotOf(item))
		return nil
	})
	if err != nil {
		if apierrors.IsNotFound(err) {
			l.server.Kinds.Forget(&l.resource)
		}
		return nil, fmt.Errorf("list %s: %w", l.resource.GroupResource(), err)
	}
	return objects, nil
}

func (l listWatcher) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	// Compressing a page would take the server longer than sending it. It does not compress a watch either.
	data, err := jsonOf(l.request(options).SetHeader("Accept-Encoding", "identity").Do(ctx))
	if err != nil {
		return nil, err
	}
	list := &internalversion.List{}
	for key, value := range gjson.ParseBytes(data).ForEach {
		switch key.Str {
		case "metadata":
			err = json.Unmarshal([]byte(value.Raw), &list.ListMeta)
		case "items":
			list.Items = l.items(value)
		}
	}
	return list, err
}

func (l listWatcher) items(page gjson.Result) (items []runtime.Object) {
	// A built-in kind's list names the kind only once.
	opening := "{"
	if !page.Get("0.kind").Exists() {
		opening = fmt.Sprintf(`{"kind":%q,"apiVersion":%q,`, l.resource.Kind, l.resource.GroupVersion())
	}
	var data []byte
	for _, item := range page.ForEach {
		data = append(append(data[:0], opening...), item.Raw[1:]...)
		items = append(items, l.item(data))
	}
	return items
}

// jsonOf returns the body of a successful answer.
func jsonOf(result rest.Result) ([]byte, error) {
	data, _ := result.Raw() // Its error lacks the server's words.
	if err := result.Error(); err != nil {
		return nil, err
	}
	if !gjson.ValidBytes(data) {
		return nil, errors.New("the server's answer is not JSON")
	}
	return data, nil
}

func (l listWatcher) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := l.request(options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(eventDecoder{l, body, json.NewDecoder(body)}, reporter), nil
}

type eventDecoder struct {
	from   listWatcher
	body   io.Closer
	stream *json.Decoder
}

func (e eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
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
		obj = &watchItem{}
	default:
		return event.Type, e.from.item(event.Object), nil
	}
	return event.Type, obj, json.Unmarshal(event.Object, obj)
}

func (e eventDecoder) Close() { _ = e.body.Close() }

// Select lists the objects of a resource in a namespace that have certain labels, whoever manages them.
func (c *Cluster) Select(
	ctx context.Context, of *discovery.Resource, namespace string, selector *metav1.LabelSelector,
) ([]*Snapshot, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, err
	}
	return c.listWatcher(scope{*of, namespace}, parsed.String()).all(ctx)
}
