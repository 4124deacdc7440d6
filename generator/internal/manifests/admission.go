package manifests

import (
	"cmp"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// namespaceName is the label that the API server gives to each namespace.
const namespaceName = "kubernetes.io/metadata.name"

var notTerminating = admissionv1.MatchCondition{
	Name:       "not-terminating",
	Expression: "!has(object.metadata.deletionTimestamp)",
}

// specChanged compares all but metadata and status for a kind that has no generation, such as ConfigMap.
var specChanged = admissionv1.MatchCondition{
	Name: "spec-changed",
	Expression: `oldObject == null || (has(oldObject.metadata.generation)
  ? object.metadata.generation != oldObject.metadata.generation
  : [object, oldObject].exists(side, side.exists(key, !(key in ["metadata", "status"]) &&
      !(key in object && key in oldObject && object[key] == oldObject[key]))))`,
}

// notByOperator names no namespace, since kustomize cannot change a namespace inside an expression.
// An account of the same name elsewhere only goes without a preview.
func notByOperator(operator string) admissionv1.MatchCondition {
	return admissionv1.MatchCondition{
		Name:       "not-by-the-operator",
		Expression: fmt.Sprintf(`!request.userInfo.username.matches("^system:serviceaccount:[^:]+:%s$")`, operator),
	}
}

// preview returns the webhook that renders and plans an incoming owner.
func (r Reviewed) preview(operator string) admissionv1.MutatingWebhook {
	webhook := r.webhook("preview", admissionv1.Ignore, 5)
	webhook.MatchConditions = append(webhook.MatchConditions, notByOperator(operator))
	return webhook
}

// validator returns the webhook that calls the renderer's Validate<Kind>, for an operator in the given namespace.
func (r Reviewed) validator(namespace string) admissionv1.MutatingWebhook {
	webhook := r.webhook("validate", admissionv1.Fail, 10)
	if r.Builtin {
		// Otherwise an operator that is down could keep its own pods, or the cluster's, from starting.
		webhook.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
			Key: namespaceName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"kube-system", namespace},
		}}}
	}
	return webhook
}

// webhook has no path. The operator finds the webhook by its name, and writes a path that holds a random token.
func (r Reviewed) webhook(
	purpose string, onFailure admissionv1.FailurePolicyType, timeoutSeconds int32,
) admissionv1.MutatingWebhook {
	return admissionv1.MutatingWebhook{
		Name: strings.Join([]string{purpose, strings.ToLower(r.Kind), cmp.Or(r.Group, "core.k8s.io")}, "."),
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			Rule: admissionv1.Rule{
				APIGroups: []string{r.Group}, APIVersions: []string{r.Version}, Resources: []string{r.Plural},
			},
		}},
		MatchPolicy:             new(admissionv1.Equivalent),
		MatchConditions:         []admissionv1.MatchCondition{notTerminating, specChanged},
		FailurePolicy:           &onFailure,
		TimeoutSeconds:          &timeoutSeconds,
		SideEffects:             new(admissionv1.SideEffectClassNone),
		AdmissionReviewVersions: []string{"v1"},
	}
}
