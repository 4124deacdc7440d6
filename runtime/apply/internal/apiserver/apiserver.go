// Package apiserver holds the clients through which an applier reaches one cluster.
package apiserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/redact"
)

// A Client shares one connection to an API server.
type Client struct {
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	Kinds    *discovery.Kinds
}

// Connect returns the Client of c. It sends no request.
func Connect(c cluster.Cluster) (*Client, error) {
	config, connection := metawatch.Unthrottled(c.GetConfig()), c.GetHTTPClient()
	dynamicClient, dynamicErr := dynamic.NewForConfigAndClient(config, connection)
	metadataClient, metadataErr := metadata.NewForConfigAndClient(config, connection)
	kinds, kindsErr := discovery.New(c)
	client := &Client{Dynamic: dynamicClient, Metadata: metadataClient, Kinds: kinds}
	return client, cmp.Or(dynamicErr, metadataErr, kindsErr)
}

// Request addresses a request to the objects of a resource in namespace, or in all if that is empty.
func (c *Client) Request(method string, of *discovery.Resource, namespace string) *rest.Request {
	return of.Request(c.Kinds.REST(), method, namespace)
}

// Served returns the resource of a kind that must have one.
func (c *Client) Served(ctx context.Context, kind schema.GroupVersionKind) (*discovery.Resource, error) {
	return c.Kinds.Served(ctx, kind)
}

// FetchMetadata reads the metadata of an object of any kind from the server. It
// returns nil if there is no such object, or its kind is not served.
func (c *Client) FetchMetadata(ctx context.Context, id object.ID) (*metav1.PartialObjectMetadata, error) {
	served, err := c.Kinds.Resource(ctx, id.GroupKind().WithVersion(""))
	if served == nil {
		return nil, err
	}
	if !served.Namespaced {
		id.Namespace = ""
	}
	objects := c.Metadata.Resource(served.GroupVersionResource).Namespace(id.Namespace)
	obj, err := objects.Get(ctx, id.Name, metav1.GetOptions{})
	switch {
	case err == nil:
		return obj, nil
	case discovery.IsGone(err):
		return nil, nil
	case apierrors.IsNotFound(err):
		c.Kinds.Forget(served)
	}
	return nil, fmt.Errorf("get %s: %w", id, err)
}

// Redact returns the error of a write with no Secret's value in it. In place of the
// server's text, it says which request failed and who refused it.
func Redact(of *discovery.Resource, verb string, err error) error {
	if err == nil || of.GroupKind() != object.Secret {
		return err
	}
	request := verb + " " + of.Resource
	if summary := refusal.Summary(err); summary != "" {
		request += ", " + summary
	}
	return fmt.Errorf("%s: %w", request, redact.Error(object.Secret, err))
}

var events = &discovery.Resource{GroupVersionResource: eventsv1.SchemeGroupVersion.WithResource("events")}

// NamespaceTerminates reports whether the server says that a namespace is being deleted. It
// asks with a dry run of an Event, which needs no right on namespaces.
func (c *Client) NamespaceTerminates(ctx context.Context, namespace string) bool {
	probe := &eventsv1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe"}}
	data, _ := json.Marshal(probe) // It cannot fail.
	err := c.Request(http.MethodPost, events, namespace).SetHeader("Content-Type", "application/json").
		Body(data).Param("dryRun", metav1.DryRunAll).Do(ctx).Error()
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
