package inputs

import (
	"context"
	"encoding/json"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pack"
)

// pageSize is what client-go's pager and kubectl use.
const pageSize = 500

// An apiClient asks the API server. Its errors satisfy meta.IsNoMatchError, and never
// apierrors.IsNotFound, if a resource has stopped being served.
type apiClient struct {
	kinds *discovery.Kinds
	// packers is nil for a client whose answers are not kept for long.
	packers *pack.Packers
}

func (c apiClient) parse(of *discovery.Resource, data []byte) (*Object, error) {
	object, err := parseObject(of, data)
	if err == nil && c.packers != nil {
		object.Content = c.packers.For(of.GroupKind()).Pack(data)
	}
	return object, err
}

// get returns nil if there is no such object.
func (c apiClient) get(ctx context.Context, of *discovery.Resource, key client.ObjectKey) (*Object, error) {
	data, err := body(of.Request(c.kinds.REST(), http.MethodGet, key.Namespace).Name(key.Name).Do(ctx))
	switch {
	case discovery.IsGone(err):
		return nil, nil
	case err != nil:
		return nil, c.explain(of, err)
	}
	return c.parse(of, data)
}

func (c apiClient) list(ctx context.Context, of *discovery.Resource, q Query) ([]*Object, error) {
	var objects []*Object
	options := metav1.ListOptions{LabelSelector: q.Selector.String(), Limit: pageSize}
	for {
		request := of.Request(c.kinds.REST(), http.MethodGet, q.Namespace)
		request = request.SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
		data, err := body(request.Do(ctx))
		if err != nil {
			return nil, c.explain(of, err)
		}
		var page struct {
			Metadata metav1.ListMeta   `json:"metadata"`
			Items    []json.RawMessage `json:"items"`
		}
		if err := json.Unmarshal(data, &page); err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			object, err := c.parse(of, item)
			if err != nil {
				return nil, err
			}
			objects = append(objects, object)
		}
		if page.Metadata.Continue == "" {
			return objects, nil
		}
		options.Continue = page.Metadata.Continue
	}
}

// explain turns a 404 that is not about one object into the error for a kind that is not served.
func (c apiClient) explain(of *discovery.Resource, err error) error {
	if !apierrors.IsNotFound(err) {
		return err
	}
	c.kinds.Forget(of)
	return discovery.NotServed(of.GroupVersionKind())
}

func body(result rest.Result) ([]byte, error) {
	data, _ := result.Raw() // Its error lacks the server's words.
	return data, result.Error()
}
