package operator_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"k8s.io/client-go/rest"
)

// serve returns a kubeconfig for a server on loopback, and its address.
func serve(t *testing.T, handler http.Handler) (kubeconfig, address string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return writeFile(t, "kubeconfig", fmt.Sprintf(
		"{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}", server.URL)), server.URL
}

// proxy returns a kubeconfig whose requests go on as config says, and whose responses observe sees.
func (s space) proxy(config *rest.Config, observe func(*http.Response)) (kubeconfig string) {
	target, err := url.Parse(config.Host)
	s.must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0) // It would log each watch that ends.
	forward.Transport, err = rest.TransportFor(config)
	s.must(err)
	forward.ModifyResponse = func(response *http.Response) error {
		observe(response)
		return nil
	}
	kubeconfig, _ = serve(s.t, forward)
	return kubeconfig
}
