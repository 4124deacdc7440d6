package report_test

import (
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/report"
)

func TestWhichChangesRestartPods(t *testing.T) {
	const image = "spec.template.spec.containers[name=app].image"
	for _, test := range []struct {
		group, kind string
		action      apply.Action
		hook        apply.Phase
		path        string
		want        bool
	}{
		{"apps", "Deployment", apply.Updated, "", image, true},
		{"apps", "Deployment", apply.Updated, "", "spec.template.metadata.annotations.a", true},
		{"apps", "Deployment", apply.Updated, "", "spec.replicas", false},
		{"apps", "Deployment", apply.Created, "", image, false},
		{"apps", "DaemonSet", apply.Recreated, "", "spec.selector", true},
		{"apps", "StatefulSet", apply.Recreated, "", "spec.volumeClaimTemplates", false},
		{"apps", "StatefulSet", apply.Recreated, "", image, true},
		{"apps", "ReplicaSet", apply.Updated, "", image, false},
		{"batch", "Job", apply.Recreated, "", image, true},
		{"batch", "Job", apply.Recreated, apply.PreSync, image, false},
		{"", "Pod", apply.Updated, "", "spec.containers[name=app].image", true},
		{"example.com", "Deployment", apply.Updated, "", image, false},
	} {
		outcome := apply.Outcome{
			ID: apply.ID{Group: test.group, Kind: test.kind}, Action: test.action, Hook: test.hook, Changes: []apply.Change{{Path: test.path}},
		}
		if got := report.Planned(apply.ID{}, []apply.Plan{{Objects: []apply.Outcome{outcome}}}).Objects[0].RestartsPods; got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
