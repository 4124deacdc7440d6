package webhooks

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

// admissionPattern matches the path of each admission webhook of a declared controller.
const admissionPattern = "/admit/{webhook}/{token}"

// tokenAtEnd finds a token that is as long as what rand.Text returns.
var tokenAtEnd = regexp.MustCompile(`/([a-z2-7]{26,})$`)

// admissions answers a review only on a path with the webhook's token. The server authenticates nobody, and
// a handler reads with the operator's rights. So only those who can read the webhook configuration may call it.
//
// Each webhook has a token of its own, because the API server shows users the path of a webhook that it cannot
// reach and that it must not ignore.
type admissions struct {
	mu     sync.Mutex
	byName map[string]*admission
}

type admission struct {
	handler http.Handler
	token   string
}

func (a *admissions) add(handlers map[string]http.Handler) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, handler := range handlers {
		a.byName[name] = &admission{handler: handler, token: strings.ToLower(rand.Text())}
	}
}

// agreeOnPath returns the path that a webhook must have. The token in its current path is kept, so all replicas
// use the token of the first. The path of a webhook that is not a declared controller's stays as it is.
func (a *admissions) agreeOnPath(webhook, current string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	served := a.byName[webhook]
	if served == nil {
		return current
	}
	if match := tokenAtEnd.FindStringSubmatch(current); match != nil {
		served.token = match[1]
	}
	return strings.NewReplacer("{webhook}", webhook, "{token}", served.token).Replace(admissionPattern)
}

func (a *admissions) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.handlerFor(r.PathValue("webhook"), r.PathValue("token")).ServeHTTP(w, r)
}

func (a *admissions) handlerFor(webhook, token string) http.Handler {
	a.mu.Lock()
	defer a.mu.Unlock()
	served := a.byName[webhook]
	if served == nil || subtle.ConstantTimeCompare([]byte(token), []byte(served.token)) == 0 {
		return http.NotFoundHandler()
	}
	return served.handler
}
