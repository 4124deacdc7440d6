package webhooks

import (
	"context"
	"net/http"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

const (
	conversionPath = "/convert"
	// largestConversion is generous because one review holds all the objects of a list.
	largestConversion = 256 << 20
)

// Routes are the webhooks of one declared controller, which adds them to its manager as a Runnable.
// A [Manager] serves them. Any other manager has no certificate for them, and only starts them.
type Routes struct {
	Kind schema.GroupKind
	// Admission has the handlers by the names of their webhooks.
	Admission map[string]http.Handler
	// Converts says that the kind's CRD has a conversion webhook.
	Converts bool
	Logger   logr.Logger
}

// Start implements manager.Runnable.
func (r Routes) Start(context.Context) error {
	r.Logger.Info("Serving no webhook, since the manager is not operator.Program's", "kind", r.Kind.String())
	return nil
}

// A Manager is a manager whose webhook server is a [Server].
type Manager struct {
	manager.Manager
	Server *Server
	// ServesConversion is false if something else keeps the CRDs' webhooks.
	ServesConversion bool
}

// Add implements manager.Manager. Routes must be added before the manager starts.
func (m Manager) Add(runnable manager.Runnable) error {
	routes, isRoutes := runnable.(Routes)
	if !isRoutes {
		return m.Manager.Add(runnable)
	}
	m.GetWebhookServer() // This call has the manager start the server.
	m.Server.inUse.Store(true)
	k := m.Server.keeper
	k.admissions.add(routes.Admission)
	if !routes.Converts || !m.ServesConversion {
		return nil
	}
	if len(k.converted) == 0 {
		handler := conversion.NewWebhookHandler(m.GetScheme(), m.GetConverterRegistry())
		m.Server.Register(conversionPath, http.MaxBytesHandler(handler, largestConversion))
	}
	k.converted, k.mapper = append(k.converted, routes.Kind), m.GetRESTMapper()
	return nil
}
