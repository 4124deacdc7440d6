package decide_test

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
)

var errExists = apierrors.NewAlreadyExists(schema.GroupResource{}, "web")

// immutable answers as a server does whose objects' spec cannot change.
func immutable(o decide.Object) func(decide.Step) error {
	return func(probe decide.Step) error {
		switch {
		case probe.Probe.Kind == decide.DryCreate:
			return errExists
		case probe.Probe.Kind == decide.CheckSuccessor:
		case !reflect.DeepEqual(probe.Body.Object["spec"], o.Live.Object["spec"]):
			return invalid("spec")
		}
		return nil
	}
}

func TestRecreationNeedsLeave(t *testing.T) {
	const claim = "apiVersion: v1, kind: PersistentVolumeClaim, "
	for _, test := range []struct{ kind, live, policy, want string }{
		{deployment, "", "", "refuse: not marked Recreate"},
		{deployment, "", "recreate", "recreate"},
		{deployment, "", "recreate keep", "refuse: marked Keep"},
		{claim, "", "recreate", "refuse: holds data"},
		{claim, "", "recreate disposable", "recreate"},
		{configMap, "", "", "recreate"},
		{configMap, "data: {theirs: x}", "", `refuse: keys ["theirs"] would be lost`},
		{configMap, "data: {theirs: x}", "recreate", "recreate"},
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			o := changing(t, test.kind+"spec: {a: 1}, "+test.live, test.kind+"spec: {a: 2}", test.policy, applied("op", "spec a"))
			o.History.Refusal = invalid("spec")
			expect(t, afterDryRuns(o, immutable(o)), test.want)
		})
	}
}

func TestRecreationNeedsProof(t *testing.T) {
	quota := func(requested string) error {
		return apierrors.NewForbidden(schema.GroupResource{}, "web", errors.New("exceeded quota: q, requested: cpu="+requested+", used: cpu=2, limited: cpu=2"))
	}
	for reason, test := range map[string]struct {
		answers map[string]error
		want    string
	}{
		"a replacement would pass":       {map[string]error{"whole": nil}, "refuse"},
		"it fails over another field":    {map[string]error{"whole": invalid("other")}, "refuse"},
		"the live object is invalid too": {map[string]error{"unchanged": invalid("spec")}, "refuse"},
		"the successor is invalid":       {map[string]error{"create": invalid("spec")}, "refuse"},
		"the old one frees enough":       {map[string]error{"create": quota("1"), "create the old one": quota("1")}, "recreate"},
		"the successor asks for more":    {map[string]error{"create": quota("2"), "create the old one": quota("1")}, "refuse: exceeded quota"},
	} {
		t.Run(reason, func(t *testing.T) {
			o := changing(t, deployment+"spec: {a: 1}", deployment+"spec: {a: 2}", "recreate", applied("op", "spec a"))
			o.History.Refusal = invalid("spec")
			expect(t, afterDryRuns(o, func(probe decide.Step) error {
				if answer, scripted := test.answers[probe.Probe.Key]; scripted {
					return answer
				}
				return immutable(o)(probe)
			}), test.want)
		})
	}
}

func TestSuccessorGetsWhatCarriesOver(t *testing.T) {
	o := changing(t, deployment+"metadata: {labels: {theirs: x, ours: x, servers: x}}, spec: {a: 1, replicas: 3}", deployment+"spec: {a: 2}", "recreate",
		applied("op", "spec a", "metadata labels ours"), updated("other", "spec replicas", "metadata labels theirs"))
	o.History.Refusal = invalid("spec")
	step := afterDryRuns(o, immutable(o))
	expect(t, step, "recreate")

	o.Live, o.CarryOver, o.History = nil, &step.CarryOver, decide.History{}
	body := decide.Next(o).Body
	labels := body.GetLabels()
	maps.DeleteFunc(labels, func(key, _ string) bool { return object.Ours(key) })
	objecttest.Equal(t, "labels and spec", fmt.Sprint(labels, body.Object["spec"]), "map[theirs:x] map[a:2 replicas:3]")
}

func TestChangeThatTheServerWouldIgnoreIsRefused(t *testing.T) {
	const job = "apiVersion: batch/v1, kind: Job, "
	for _, test := range []struct{ kind, live, owned, desired, want string }{
		{service, "clusterIP: None", "spec clusterIP", "", "refuse: spec.clusterIP"},
		{service, "clusterIP: None", "spec clusterIP", "type: ExternalName", "apply"},
		{service, "clusterIP: None", "spec other", "", "apply"},
		{service, "clusterIP: 10.0.0.1", "spec other", "clusterIP: None", "refuse: spec.clusterIP"},
		{job, "completions: 1, parallelism: 1", "spec other", "parallelism: 2", "refuse: spec.completions"},
		{job, "completions: 1, parallelism: 1", "spec other", "completions: 1, parallelism: 2", "apply"},
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			expect(t, decide.Next(changing(t, test.kind+"spec: {"+test.live+"}", test.kind+"spec: {"+test.desired+"}", "", applied("op", test.owned))), test.want)
		})
	}
}

func TestStatefulSetIsRecreatedOnlyWithItsPodsAndData(t *testing.T) {
	manifest := func(selected, claim, size, status string) string {
		return fmt.Sprintf(`apiVersion: apps/v1, kind: StatefulSet, status: {%s}, spec: {serviceName: NAME, selector: {matchLabels: {%s: x}},
			template: {metadata: {labels: {a: x, b: x}}}, volumeClaimTemplates: [{metadata: {name: %s}, spec: {resources: {requests: {storage: %s}}}}]}`, status, selected, claim, size)
	}
	for reason, test := range map[string]struct{ selected, claim, size, status, policy, want string }{
		"another service":          {"a", "data", "2Gi", "", "", "recreate"},
		"a selector that matches":  {"b", "data", "2Gi", "", "", "recreate"},
		"the same, in a rollout":   {"b", "data", "2Gi", "updateRevision: next", "", "recreate"},
		"one that does not":        {"c", "data", "2Gi", "", "disposable", "refuse: does not match its pods"},
		"a renamed claim":          {"a", "other", "2Gi", "", "", "refuse: would lose the data"},
		"the same, and disposable": {"a", "other", "2Gi", "", "disposable", "recreate"},
	} {
		t.Run(reason, func(t *testing.T) {
			want := strings.Replace(manifest(test.selected, test.claim, test.size, ""), "NAME", "other", 1)
			o := changing(t, manifest("a", "data", "2Gi", test.status), want, "recreate "+test.policy, applied("op", "spec"))
			o.History.Refusal = invalid("spec")
			step := afterDryRuns(o, immutable(o))
			if expect(t, step, test.want); step.Kind == decide.Recreate {
				objecttest.Equal(t, "propagation", step.Propagation, metav1.DeletePropagationOrphan)
				expect(t, afterDryRuns(o, func(probe decide.Step) error {
					if probe.Probe.Kind == decide.CheckSuccessor {
						return errors.New("a pod or claim objects")
					}
					return immutable(o)(probe)
				}), "refuse: a pod or claim objects")
			}
		})
	}
}

func TestOnlyAStatefulSetsOwnRunningPodsMustMatchItsNewSelector(t *testing.T) {
	old := objecttest.Parse(t, "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, uid: ours}}")
	const ours = "ownerReferences: [{uid: ours, controller: true}]"
	for metadata, refused := range map[string]bool{
		ours:                        true,
		ours + ", labels: {new: x}": false,
		ours + `, deletionTimestamp: "2020-01-01T00:00:00Z"`: false,
		"ownerReferences: [{uid: other, controller: true}]":  false,
		"labels: {statefulset.kubernetes.io/pod-name: db-0}": true,
		"labels: {}": false,
	} {
		pod := objecttest.Parse(t, "{apiVersion: v1, kind: Pod, metadata: {name: db-0, "+metadata+"}}")
		err := decide.CheckPodIsAdopted(old, pod, labels.SelectorFromSet(labels.Set{"new": "x"}))
		objecttest.Equal(t, "refused with "+metadata, err != nil, refused)
	}
}

func TestBindingOfOurOwnRightsIsNotRecreated(t *testing.T) {
	const binding = "apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, "
	for subject, want := range map[string]string{
		"{kind: ServiceAccount, name: op}":                   "refuse: the operator's own rights",
		"{kind: Group, name: operators}":                     "refuse: the operator's own rights",
		"{kind: ServiceAccount, name: op, namespace: other}": "recreate",
	} {
		o := changing(t, binding+"spec: a, subjects: ["+subject+"]", binding+"spec: b", "recreate", applied("op", "spec", "subjects"))
		o.History.Refusal = invalid("spec")
		objecttest.Equal(t, "the question", afterDryRuns(o, immutable(o)).Probe.Kind, decide.WhoAmI)
		o.History.Self = &authenticationv1.UserInfo{Username: "system:serviceaccount:shop:op", Groups: []string{"operators"}}
		expect(t, afterDryRuns(o, immutable(o)), want)
	}
}
