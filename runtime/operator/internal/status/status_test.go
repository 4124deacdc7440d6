package status_test

import (
	"encoding/json"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/status"
)

type object[S any] struct {
	metav1.ObjectMeta `json:"-"`
	Status            S `json:"status"`
}

type renamed struct {
	metav1.ObjectMeta `json:"-"`
	State             Common `json:"status"`
}

type (
	conditions []metav1.Condition
	Common     struct{ ObservedGeneration int64 }
	embedding  struct{ *Common }
	own        struct{ Conditions []appsv1.DeploymentCondition }
)

func TestSetFillsTheFieldsThatAKindHas(t *testing.T) {
	const ready = `[{"type":"Ready","status":"True","observedGeneration":3,"lastTransitionTime":"1970-01-01T00:00:01Z","reason":"","message":""}]`
	for name, test := range map[string]struct {
		obj  metav1.Object
		want string
	}{
		"conditions":              {&object[struct{ Conditions []metav1.Condition }]{}, `{"status":{"Conditions":` + ready + `}}`},
		"a named slice":           {&object[struct{ Conditions conditions }]{}, `{"status":{"Conditions":` + ready + `}}`},
		"a nil status":            {&object[*Common]{}, `{"status":{"ObservedGeneration":3}}`},
		"an embedded nil pointer": {&object[embedding]{}, `{"status":{"ObservedGeneration":3}}`},
		"a pointer to a number":   {&object[struct{ ObservedGeneration *int64 }]{}, `{"status":{"ObservedGeneration":3}}`},
		"conditions of its own":   {&object[*own]{}, `{"status":null}`},
		"a generation as text":    {&object[struct{ ObservedGeneration string }]{}, `{"status":{"ObservedGeneration":""}}`},
		"a status that is text":   {&object[string]{}, `{"status":""}`},
		"another Go name":         {&renamed{}, `{"status":{"ObservedGeneration":3}}`},
		"no status":               {&struct{ metav1.ObjectMeta }{}, `{}`},
		"a built-in kind":         {&appsv1.ReplicaSet{}, `{"metadata":{},"spec":{"selector":null,"template":{"metadata":{},"spec":{"containers":null}}},"status":{"replicas":0}}`},
	} {
		s := status.Of(test.obj, "Ready")
		s.Set(metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, ObservedGeneration: 3, LastTransitionTime: metav1.NewTime(time.Unix(1, 0))})
		s.KeepTransitionTime()
		if got, err := json.Marshal(test.obj); err != nil || string(got) != test.want {
			t.Errorf("%s: got %s, want %s; error: %v", name, got, test.want, err)
		}
	}
}
