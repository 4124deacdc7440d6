package record_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
)

func TestStore(t *testing.T) {
	set := objecttest.Set()
	key, extra := set.RecordKey(), ownership.NewSet(set.Manager, "extra", set.Owner).RecordKey()
	held := func(annotations map[string]string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Annotations: annotations, Finalizers: []string{"theirs", set.Manager.Finalizer}, ManagedFields: set.WithOrphanMarker(nil)}
	}
	plain := func(annotations map[string]string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Annotations: annotations, Finalizers: []string{"theirs"}}
	}
	unmarked := held(map[string]string{key: "a"})
	unmarked.ManagedFields = nil
	for reason, test := range map[string]struct {
		owner     metav1.ObjectMeta
		text      string
		finalizer bool
		want      metav1.ObjectMeta
	}{
		"a first record":                  {plain(nil), "a", false, plain(map[string]string{key: "a"})},
		"a first record that holds":       {plain(nil), "a", true, held(map[string]string{key: "a"})},
		"a lost marker is restored":       {unmarked, "a", true, held(map[string]string{key: "a"})},
		"the finalizer outlasts its need": {held(map[string]string{key: "a"}), "b", false, held(map[string]string{key: "b"})},
		"it goes with the last record":    {held(map[string]string{key: "a"}), "", false, plain(nil)},
		"it stays for another set":        {held(map[string]string{key: "a", extra: "b"}), "", false, held(map[string]string{extra: "b"})},
	} {
		record.Store(set, &test.owner, test.text, test.finalizer).ApplyTo(&test.owner)
		objecttest.Equal(t, reason, test.owner, test.want)
		objecttest.Equal(t, reason+", and then no edit", record.Store(set, &test.owner, test.text, test.finalizer).Empty(), true)
	}
}
