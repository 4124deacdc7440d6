// Package server holds the clients through which an applier reads and writes.
package server

import (
	"cmp"
	"net/http"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// Clients share one connection to an API server.
type Clients struct {
	// REST speaks JSON, and has no path of its own.
	REST     rest.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
}

// Connect returns the clients for config. It sends no request.
func Connect(config *rest.Config, connection *http.Client) (Clients, error) {
	if config = rest.CopyConfig(config); config.QPS == 0 {
		config.QPS = -1 // As in controller-runtime: the server's own fairness, not 5 requests a second.
	}
	restClient, restErr := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), connection)
	dynamicClient, dynamicErr := dynamic.NewForConfigAndClient(config, connection)
	metadataClient, metadataErr := metadata.NewForConfigAndClient(config, connection)
	return Clients{REST: restClient, Dynamic: dynamicClient, Metadata: metadataClient}, cmp.Or(restErr, dynamicErr, metadataErr)
}
