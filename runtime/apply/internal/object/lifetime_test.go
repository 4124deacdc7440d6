package object_test

import (
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
)

func TestLeavesData(t *testing.T) {
	const (
		claim     = "apiVersion: v1, kind: PersistentVolumeClaim"
		retains   = "apiVersion: apps/v1, kind: StatefulSet, spec: {volumeClaimTemplates: [{}]}"
		deletes   = "apiVersion: apps/v1, kind: StatefulSet, spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}"
		stateless = "apiVersion: apps/v1, kind: StatefulSet"
		custom    = "apiVersion: example.com/v1, kind: Database"
	)
	none, keep, disposable := object.Policy{}, object.Policy{Keep: true}, object.Policy{Disposable: true}
	for _, test := range []struct {
		manifest string
		policy   object.Policy
		want     bool
	}{
		{claim, none, true}, {claim, disposable, false},
		{retains, none, true}, {retains, disposable, true},
		{deletes, none, true}, {deletes, disposable, false},
		{stateless, keep, false},
		{custom, none, false}, {custom, keep, true},
		{"apiVersion: v1, kind: Namespace", none, true},
		{"apiVersion: v1, kind: Secret", keep, true},
		{"apiVersion: v1, kind: ConfigMap", keep, false},
		{"apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition", keep, false},
	} {
		if got := object.LeavesData(objecttest.Parse(t, "{"+test.manifest+"}"), test.policy); got != test.want {
			t.Errorf("{%s} under %+v: got %t", test.manifest, test.policy, got)
		}
	}
}
