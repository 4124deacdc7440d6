package apply_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

// TestFormat1 holds what released operators have left in clusters. A value that
// changes here needs a new format, and a migration from this one.
func TestFormat1(t *testing.T) {
	o := start(t, func(o *operator) { o.options.FieldManager = "format-1" })
	// Hashes cover the owner's name and a child's owner reference, so one is fixed and the other absent.
	const home, away = "format-1", "format-1-away"
	owner := in(home, widget("site"))
	for _, obj := range []client.Object{namespace(home), namespace(away), owner} {
		must(t, o.plainApply(obj))
	}
	set := []client.Object{
		apply.Hook(apply.PreSync, in(away, configMap("hook", "k", "v"))),
		apply.Keep(apply.Wave(2, apply.Adopt(in(away, serviceAccount("account", "pull"))))),
	}
	_, err := o.applier.Set("extra").Apply(t.Context(), get(o, owner), set...)
	must(t, err)

	account := get(o, set[1])
	equal(t, "labels", account.GetLabels(), map[string]string{
		"reconciler-gen.dev/manager": "format-1",
		"reconciler-gen.dev/set":     "80145535297f376f2dc6508a857b2496",
	})
	equal(t, "annotations", account.GetAnnotations(), map[string]string{
		"reconciler-gen.dev/member": `{"manager":"format-1","set":"extra","owner":"example.com/Widget/format-1/site","object":"/ServiceAccount/format-1-away/account"}`,
		"reconciler-gen.dev/digest": "6651ab290c67bfa63c0b1467f378f725",
		"reconciler-gen.dev/added":  "pull",
		"reconciler-gen.dev/keep":   "true",
		"reconciler-gen.dev/wave":   "2",
	})
	equal(t, "field managers", managers(account), []string{"format-1 Apply"})

	owner = get(o, owner)
	const content = "f14228afa32f87ce50ecf8b3f8519541"
	run := sha256.Sum256([]byte(content + "\x00" + string(owner.UID) + "\x00"))
	equal(t, "the record", owner.Annotations["format-1.reconciler-gen.dev/set.extra"], fmt.Sprintf(
		`{"format":1,"kinds":["ConfigMap","ServiceAccount"],"uid":"%s","hooks":{"/ConfigMap/format-1-away/hook":{"content":"%s","id":"%x","state":"Succeeded"}}}`,
		owner.UID, content, run[:16]))
	equal(t, "the finalizer", owner.Finalizers, []string{"format-1.reconciler-gen.dev/dependents"})
	equal(t, "the owner's field managers", managers(owner), []string{"format-1-record Apply", "format-1-record Update", "plain Apply"})

	long, err := apply.New(o, apply.Options{FieldManager: "Example.com/My Operator"})
	must(t, err)
	equal(t, "the finalizer of a name that is no label", long.FinalizerName(), "example-com-my-operator-102d73826d.reconciler-gen.dev/dependents")
}

func managers(obj metav1.Object) (names []string) {
	for _, entry := range obj.GetManagedFields() {
		names = append(names, entry.Manager+" "+string(entry.Operation))
	}
	slices.Sort(names)
	return names
}
