package apply_test

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

// idles applies objects until a pass repeats the one before it, with no request.
func (o *operator) idles(objects ...client.Object) {
	o.t.Helper()
	o.watch(objects...)
	o.apply(objects...)
	o.Quiet(o.t)
	first := o.apply(objects...)
	equal(o.t, "the result of the next pass", o.apply(objects...), first)
	equal(o.t, "its requests", o.Requests(costly...), nil)
}

func TestPassAfterIdleOnesSeesAnyChange(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change func(o *operator, set []client.Object)
		want   []string
	}{
		"an object is edited in place": {func(_ *operator, set []client.Object) { set[0].(*corev1.ConfigMap).Data["k"] = "new" }, []string{"Updated ConfigMap a"}},
		"an object leaves":             {func(_ *operator, set []client.Object) { set[1] = nil }, []string{"Deleted Secret b"}},
		"another writer edits one": {func(o *operator, set []client.Object) {
			o.patch(set[0], `{"data":{"k":null}}`)
			o.catchUp(set[0])
		}, []string{"Updated ConfigMap a"}},
		"the set is emptied": {func(o *operator, _ []client.Object) {
			_, err := o.applier.Delete(o.t.Context(), o.owner)
			must(o.t, err)
		}, []string{"Created ConfigMap a", "Created Secret b"}},
	} {
		t.Run(name, func(t *testing.T) {
			o, set := start(t), []client.Object{configMap("a", "k", "v"), secret("b", "k", "v")}
			o.idles(set...)
			test.change(o, set)
			did(t, o.apply(set...), test.want...)
		})
	}
}

func TestPassAfterIdleOnesRestoresAnErasedRecord(t *testing.T) {
	o, set := start(t), configMap("a", "k", "v")
	o.idles(set)
	o.patch(o.owner, `{"metadata":{"annotations":null}}`)
	did(t, o.apply(set))
	equal(t, "writes", o.requests(http.MethodPatch), []string{"widgets/" + o.owner.Name})
}

func TestPassAfterIdleOnesReportsNewHealth(t *testing.T) {
	o, set := start(t), widget("a")
	o.idles(set)
	o.setStatus(set, `{"status":{"conditions":[{"type":"Stalled","status":"True","reason":"Broken"}]}}`)
	o.catchUp(set)
	equal(t, "health", o.apply(set).Objects[0].Health, apply.Failed)
}
