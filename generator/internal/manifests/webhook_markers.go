package manifests

import (
	"errors"
	"fmt"
	"go/token"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-tools/pkg/webhook"
)

const webhookMarker = "kubebuilder:webhook"

// A markedWebhook is what a +kubebuilder:webhook marker asks for.
type markedWebhook struct {
	// MutatingWebhook also describes a validating webhook, which has the same fields but for ReinvocationPolicy.
	admissionv1.MutatingWebhook
	mutating bool
	// servedElsewhere is true if the marker names a URL or a Service.
	servedElsewhere bool
	at              token.Position
}

func (s *Source) addWebhook(at token.Position, marker string) {
	if marker != "+"+webhookMarker && !strings.HasPrefix(marker, "+"+webhookMarker+":") {
		if _, ok := meantMarker(marker, []string{webhookMarker}); ok && strings.Contains(marker, "mutating=") {
			s.faults.Addf(at, "this marker is unknown; did you mean +%s:?", webhookMarker)
		}
		return
	}
	marked, err := parseWebhook(marker)
	if err != nil {
		s.faults.Addf(at, "%v", err)
		return
	}
	marked.at = at
	s.webhooks = append(s.webhooks, marked)
}

func parseWebhook(marker string) (markedWebhook, error) {
	value, err := webhook.ConfigDefinition.Parse(marker)
	if err != nil {
		return markedWebhook{}, errors.New(explain(webhook.ConfigDefinition, err.Error()))
	}
	config, _ := value.(webhook.Config)
	marked := markedWebhook{mutating: config.Mutating, servedElsewhere: config.URL != "" || config.ServiceName != ""}
	if !config.Mutating {
		config.Mutating, config.ReinvocationPolicy = true, ""
	}
	marked.MutatingWebhook, err = config.ToMutatingWebhook()
	if err == nil {
		err = marked.validate()
	}
	if err != nil {
		return markedWebhook{}, fmt.Errorf("+%s: %w", webhookMarker, err)
	}
	return marked, nil
}

// validate refuses what the API server would.
func (w markedWebhook) validate() error {
	service := w.ClientConfig.Service
	switch {
	case len(validation.IsDNS1123Subdomain(w.Name)) > 0 || strings.Count(w.Name, ".") < 2:
		return fmt.Errorf("name %q must be a lower-case domain of three parts or more, such as default.web.example.com",
			w.Name)
	case !isOneOf(w.FailurePolicy, admissionv1.Fail, admissionv1.Ignore):
		return errors.New("failurePolicy must be fail or ignore")
	case !isOneOf(w.SideEffects, admissionv1.SideEffectClassNone, admissionv1.SideEffectClassNoneOnDryRun):
		return errors.New("sideEffects must be None or NoneOnDryRun")
	case w.TimeoutSeconds != nil && (*w.TimeoutSeconds < 1 || *w.TimeoutSeconds > 30):
		return errors.New("timeoutSeconds must be from 1 to 30")
	case service != nil && service.Path != nil && !strings.HasPrefix(*service.Path, "/"):
		return errors.New("path must begin with a slash")
	}
	for _, rule := range w.Rules {
		for _, verb := range rule.Operations {
			if !isOneOf(&verb, admissionv1.Create, admissionv1.Update, admissionv1.Delete, admissionv1.Connect, "*") {
				return fmt.Errorf("verb %q must be create, update, delete, connect or *", verb)
			}
		}
	}
	return nil
}

func isOneOf[T comparable](value *T, allowed ...T) bool {
	return value != nil && slices.Contains(allowed, *value)
}
