package decide_test

import (
	"cmp"
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

func hookOf(key string, phases ...object.Phase) *desired.Summary {
	policy := object.Policy{Phases: phases, HookKey: key}.During(phases[0].Deletes())
	return &desired.Summary{Policy: &policy, Digest: "now"}
}

func TestDueRun(t *testing.T) {
	// was returns the run that a hook had when its digest and inputs were these.
	was := func(hook *desired.Summary, digest, inputs string, state record.RunState) record.Run {
		earlier := *hook
		earlier.Digest = digest
		run, _ := decide.DueRun(&metav1.ObjectMeta{}, decide.Schedule{Of: &earlier, Phase: hook.Policy.Hook, Inputs: inputs, Installing: true})
		run.State = state
		return run
	}
	always, keyed := hookOf("", object.PreSync), hookOf("v1", object.PreSync)
	install, upgrade, cleanup := hookOf("", object.PreInstall), hookOf("", object.PreUpgrade), hookOf("", object.PreDelete)
	for name, test := range map[string]struct {
		decide.Schedule
		retry string
		// want is "starts", "skipped", or the state of the run that stays.
		want string
	}{
		"never run":                           {Schedule: decide.Schedule{Of: always}, want: "starts"},
		"the same content":                    {Schedule: decide.Schedule{Of: always, Last: was(always, "now", "", record.Succeeded)}, want: "Succeeded"},
		"new content":                         {Schedule: decide.Schedule{Of: always, Last: was(always, "old", "", record.Succeeded)}, want: "starts"},
		"new content under the same key":      {Schedule: decide.Schedule{Of: keyed, Last: was(keyed, "old", "a", record.Succeeded), Inputs: "b"}, want: "Succeeded"},
		"new inputs":                          {Schedule: decide.Schedule{Of: always, Last: was(always, "now", "a", record.Succeeded), Inputs: "b"}, want: "starts"},
		"inputs that were never recorded":     {Schedule: decide.Schedule{Of: always, Last: was(always, "now", "", record.Succeeded), Inputs: "b"}, want: "Succeeded"},
		"a failure with unrecorded inputs":    {Schedule: decide.Schedule{Of: always, Last: was(always, "now", "", record.Failed), Inputs: "b"}, want: "Failed"},
		"a retry of a failure":                {Schedule: decide.Schedule{Of: always, Last: was(always, "now", "", record.Failed)}, retry: "1", want: "starts"},
		"a retry of a success":                {Schedule: decide.Schedule{Of: always, Last: was(always, "now", "", record.Succeeded)}, retry: "1", want: "Succeeded"},
		"an install hook at the install":      {Schedule: decide.Schedule{Of: install, Installing: true}, want: "starts"},
		"an install hook that comes later":    {Schedule: decide.Schedule{Of: install}, want: "skipped"},
		"an install hook that has changed":    {Schedule: decide.Schedule{Of: install, Last: was(install, "old", "", record.Succeeded)}, want: "Succeeded"},
		"an upgrade hook at the install":      {Schedule: decide.Schedule{Of: upgrade, Installing: true}, want: "skipped"},
		"an upgrade hook as it was then":      {Schedule: decide.Schedule{Of: upgrade, Last: was(upgrade, "now", "", record.Skipped)}, want: "skipped"},
		"an upgrade hook that has changed":    {Schedule: decide.Schedule{Of: upgrade, Last: was(upgrade, "old", "", record.Skipped)}, want: "starts"},
		"a delete hook that has changed":      {Schedule: decide.Schedule{Of: cleanup, Last: was(cleanup, "old", "", record.Started)}, want: "Started"},
		"a failed delete hook that is mended": {Schedule: decide.Schedule{Of: cleanup, Last: was(cleanup, "old", "", record.Failed)}, want: "starts"},
	} {
		test.Phase = test.Of.Policy.Hook
		run, skip := decide.DueRun(&metav1.ObjectMeta{Annotations: map[string]string{wellknown.RetryAnnotation: test.retry}}, test.Schedule)
		got := cmp.Or(string(run.State), "starts")
		if skip != "" {
			got = "skipped"
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestHookSteps(t *testing.T) {
	manager, _ := ownership.NewManager("us")
	owner := ownership.NewSet(manager, "", ownership.Owner{ID: object.ID{Kind: "Owner", Namespace: "ns", Name: "o"}, APIVersion: "v1", UID: "uid"})
	wanted := func(policy object.Policy) *desired.Object {
		policy.Phases = object.Phases{object.PreSync}
		content := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "batch/v1", "kind": "Job", "metadata": map[string]any{"namespace": "ns", "name": "j"}}}
		markErr := owner.Mark(content, false)
		want, err := desired.New(desired.Summary{ID: object.IDOf(content), Policy: policy.During(false).Shared(), Controlled: true}, "uid", content)
		if err := errors.Join(markErr, err); err != nil {
			t.Fatal(err)
		}
		return want
	}
	hook, onSuccess := wanted(object.Policy{}), wanted(object.Policy{HookDelete: []object.DeletePolicy{object.HookSucceeded}})
	ours, earlier, going := hook.WithDigest("run"), hook.WithDigest("earlier"), hook.WithDigest("run")
	going.SetDeletionTimestamp(new(metav1.Now()))
	due, started := record.Run{ID: "run"}, record.Run{ID: "run", State: record.Started}
	healthy, running, refetched := health.Report{State: health.Healthy}, health.Report{State: health.Progressing}, decide.History{Refetched: true}

	for name, test := range map[string]struct {
		decide.Object
		kind  decide.StepKind
		state record.RunState
	}{
		"it is due":                          {decide.Object{Run: due}, decide.Create, ""},
		"it was created and never recorded":  {decide.Object{Run: due, Live: ours, Result: running}, decide.None, record.Started},
		"it has succeeded":                   {decide.Object{Run: started, Live: ours, Result: healthy}, decide.None, record.Succeeded},
		"an earlier run is in the way":       {decide.Object{Run: due, Live: earlier}, decide.Delete, ""},
		"and its policy keeps it":            {decide.Object{Run: due, Live: earlier, Desired: onSuccess}, decide.Refuse, ""},
		"but it is that of an earlier phase": {decide.Object{Run: due, Live: earlier, Desired: onSuccess, FollowsOwnRun: true}, decide.Delete, ""},
		"another build's run is under way":   {decide.Object{Run: due, Live: earlier, Result: running, Displaced: true}, decide.Wait, ""},
		"the run of a deleted set is going":  {decide.Object{Run: due, Live: going, Result: healthy}, decide.Wait, ""},
		"it is not in the watch":             {decide.Object{Run: started}, decide.Probe, ""},
		"it has gone unseen":                 {decide.Object{Run: started, History: refetched}, decide.None, record.Failed},
		"it has gone after it succeeded":     {decide.Object{Run: started, History: refetched, Vanished: &decide.Vanished{Object: ours, Result: healthy}}, decide.None, record.Succeeded},
	} {
		test.Set, test.Desired = owner, cmp.Or(test.Desired, hook)
		if step := decide.Next(test.Object); step.Kind != test.kind || step.Kind == decide.None && step.Run.State != test.state {
			t.Errorf("%s: got the step %d with the run %q, want %d with %q", name, step.Kind, step.Run.State, test.kind, test.state)
		}
	}
}
