// Package webhooks serves an operator's webhooks, and keeps their certificate.
//
// The certificate is self-signed, and stored in a Secret that all replicas share. Each replica watches
// that Secret and the objects that tell the API server how to call the operator: two webhook
// configurations, and the CRDs that are converted. It writes the caBundle into those objects.
package webhooks

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// Options configure a [Server].
type Options struct {
	// Name is the name of both webhook configurations. The Service is Name-webhook.
	Name string
	// Address is the host and port to listen on. The host may be empty.
	Address string
	// Propagation is how long every API server may take to notice a new caBundle.
	Propagation time.Duration
	Logger      logr.Logger
}

// A Server is controller-runtime's webhook server with a certificate of its own. It listens only once
// the cluster has a webhook that points at its Service, so an operator on a laptop serves nothing.
type Server struct {
	webhook.Server
	keeper *keeper
	logger logr.Logger
	// inUse says that something has been registered. A manager starts the server only then.
	inUse atomic.Bool
}

// NewServer returns a Server for the cluster that config reaches. It sends no request.
func NewServer(config *rest.Config, options Options) (*Server, error) {
	host, port, err := splitAddress(options.Address)
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	k := newKeeper(client, options.Name, options.Propagation)
	useCertificate := func(config *tls.Config) {
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return k.serving.Load(), nil }
	}
	server := webhook.NewServer(webhook.Options{
		Host: host, Port: port, WebhookMux: http.NewServeMux(), TLSOpts: []func(*tls.Config){useCertificate},
	})
	server.Register(admissionPattern, k.admissions)
	return &Server{Server: server, keeper: k, logger: options.Logger.WithName("webhooks")}, nil
}

func splitAddress(address string) (host string, port int, err error) {
	host, digits, splitErr := net.SplitHostPort(address)
	number, parseErr := strconv.ParseUint(digits, 10, 16)
	if splitErr != nil || parseErr != nil || number == 0 {
		return "", 0, fmt.Errorf("the webhooks' address is %q: write it like :9443", address)
	}
	return host, int(number), nil
}

// Register implements webhook.Server.
func (s *Server) Register(path string, hook http.Handler) {
	s.inUse.Store(true)
	s.Server.Register(path, hook)
}

// Start implements webhook.Server. It returns when ctx ends, or if it cannot listen.
func (s *Server) Start(ctx context.Context) error {
	group, ctx := errgroup.WithContext(log.IntoContext(ctx, s.logger))
	group.Go(func() error {
		s.keeper.run(ctx)
		return nil
	})
	group.Go(func() error {
		select {
		case <-s.keeper.hasCertificate:
			return s.Server.Start(ctx)
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}

// Ready is a readiness check. It passes once the API server trusts the certificate that is served,
// or if there is nothing to serve.
func (s *Server) Ready(probe *http.Request) error {
	switch {
	case !s.inUse.Load():
		return nil
	case !s.keeper.ready.Load():
		return errors.New("the API server does not trust the webhooks' certificate yet")
	case s.keeper.serving.Load() == nil:
		return nil
	}
	return s.StartedChecker()(probe)
}
