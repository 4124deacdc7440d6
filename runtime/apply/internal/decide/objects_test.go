package decide_test

import (
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

var (
	set              = objecttest.Set()
	applied, updated = objecttest.Applied, objecttest.Updated
)

const (
	configMap  = "apiVersion: v1, kind: ConfigMap, "
	deployment = "apiVersion: apps/v1, kind: Deployment, "
	service    = "apiVersion: v1, kind: Service, "
)

// policyOf reads words such as "keep" or "wave=1".
func policyOf(t *testing.T, words string) *object.Policy {
	t.Helper()
	annotations := map[string]string{}
	for word := range strings.FieldsSeq(words) {
		name, value, hasValue := strings.Cut(word, "=")
		if !hasValue {
			value = "true"
		}
		annotations[wellknown.Domain+"/"+name] = value
	}
	policy, err := object.ParsePolicy(annotations)
	if err != nil {
		t.Fatal(err)
	}
	return &policy
}

// member returns the object shop/web with the set's marks.
func member(t *testing.T, manifest string, entries ...metav1.ManagedFieldsEntry) *unstructured.Unstructured {
	t.Helper()
	obj := objecttest.Parse(t, "{"+manifest+"}")
	obj.SetNamespace("shop")
	obj.SetName("web")
	obj.SetManagedFields(entries)
	if err := set.Mark(obj, false); err != nil {
		t.Fatal(err)
	}
	return obj
}

// changing returns a member that is live in one state and desired, with a policy, in another.
func changing(t *testing.T, live, want, policy string, entries ...metav1.ManagedFieldsEntry) decide.Object {
	t.Helper()
	content := member(t, want)
	summary := desired.Summary{ID: object.IDOf(content), Controlled: true}
	summary.Policy = policyOf(t, policy)
	wanted, err := desired.New(summary, set.Owner.UID, content)
	if err != nil {
		t.Fatal(err)
	}
	return decide.Object{Set: set, Desired: wanted, Live: member(t, live, entries...), Verdict: drift.Verdict{Outdated: true}, Now: time.Now()}
}

var (
	stepNames = map[decide.StepKind]string{
		decide.None: "none", decide.Wait: "wait", decide.Refuse: "refuse", decide.Create: "create", decide.Probe: "probe",
		decide.Recreate: "recreate", decide.Delete: "delete", decide.Release: "release",
	}
	writeNames = map[decide.Write]string{
		decide.Prepared: "prepare", decide.ClashTaken: "take", decide.Restated: "restate", decide.Applied: "apply", decide.Delegated: "delegate", decide.Marked: "mark",
	}
)

// expect asserts the name of a step and, after a colon, some words of its reason.
func expect(t *testing.T, step decide.Step, want string) {
	t.Helper()
	got, reason := stepNames[step.Kind], step.Reason
	if step.Kind == decide.Update {
		got = writeNames[step.Write]
	}
	if step.Err != nil {
		reason = step.Err.Error()
	}
	if name, words, _ := strings.Cut(want, ": "); got != name || !strings.Contains(reason, words) {
		t.Fatalf("got %q, want %q", got+": "+reason, want)
	}
}

// afterDryRuns returns the first step that is no dry run, while server answers those.
func afterDryRuns(o decide.Object, server func(decide.Step) error) decide.Step {
	o.History.DryRuns = map[string]error{}
	for {
		step := decide.Next(o)
		if step.Kind != decide.Probe || step.Body == nil {
			return step
		}
		o.History.DryRuns[step.Probe.Key] = server(step)
	}
}

func invalid(path string) error {
	return apierrors.NewInvalid(schema.GroupKind{}, "web", field.ErrorList{field.Invalid(field.NewPath(path), "", "no")})
}

// ownedAfter returns who owns what after the patch of step.
func ownedAfter(t *testing.T, step decide.Step) []string {
	t.Helper()
	return objecttest.Ownership(t, *step.Patch.Metadata.ManagedFields)
}
