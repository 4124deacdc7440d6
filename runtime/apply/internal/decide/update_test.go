package decide_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

func TestNext(t *testing.T) {
	strip := func(o *decide.Object) { o.Live.SetOwnerReferences(nil) }
	for reason, test := range map[string]struct {
		policy string
		change func(*decide.Object)
		want   string
	}{
		"missing":               {"", func(o *decide.Object) { o.Live = nil }, "create"},
		"outdated":              {"", func(*decide.Object) {}, "apply"},
		"up to date":            {"", func(o *decide.Object) { o.Verdict = drift.Verdict{} }, "none"},
		"terminating":           {"", func(o *decide.Object) { o.Live.SetDeletionTimestamp(new(metav1.Now())) }, "wait"},
		"just applied":          {"", func(o *decide.Object) { o.History.Sent = decide.Applied }, "none"},
		"applied, lacks a mark": {"", func(o *decide.Object) { strip(o); o.History.Sent = decide.Applied }, "mark"},
		"written only once":     {"create-only", strip, "mark"},
		"with an Updater":       {"", func(o *decide.Object) { o.Desired.HasUpdater = true }, "delegate"},
		"which declines":        {"", func(o *decide.Object) { o.Desired.HasUpdater, o.History.Declined = true, true }, "apply"},
		"refused":               {"recreate", func(o *decide.Object) { o.History.Refusal = errors.New("denied") }, "refuse: denied"},
		"refused over a version": {"", func(o *decide.Object) {
			entry := updated("other", "data k")
			entry.APIVersion = "v1beta1"
			o.Live.SetManagedFields(objecttest.Entries{entry})
			o.History.Refusal = errors.New("request to convert CR to an invalid group/version: v1beta1")
		}, "restate"},
	} {
		t.Run(reason, func(t *testing.T) {
			o := changing(t, configMap+"data: {k: a}", configMap+"data: {k: b}", test.policy)
			test.change(&o)
			expect(t, decide.Next(o), test.want)
		})
	}
}

func TestOwnerIsConfirmedBeforeAnObjectThatMayHaveBeenCollectedIsCreated(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*decide.Object)
		want   decide.Confirmation
	}{
		"it is new":                {func(*decide.Object) {}, decide.ConfirmNever},
		"its deletion was seen":    {func(o *decide.Object) { o.Vanished = &decide.Vanished{} }, decide.ConfirmInPass},
		"it may have gone, unseen": {func(o *decide.Object) { o.MayHaveVanished = true }, decide.ConfirmInPass},
	} {
		t.Run(name, func(t *testing.T) {
			o := changing(t, configMap, configMap, "")
			o.Live = nil
			test.change(&o)
			step := decide.Next(o)
			objecttest.Equal(t, "step", step.Kind, decide.Create)
			objecttest.Equal(t, "confirmation", step.Confirm, test.want)
		})
	}
}

func TestApplyIsLockedAndKeepsWhatIsNotOursToRemove(t *testing.T) {
	const account = "apiVersion: v1, kind: ServiceAccount, "
	o := changing(t, account+"imagePullSecrets: [{name: theirs}, {name: old}], a: scaled", account+"imagePullSecrets: [{name: new}], a: first", "ignore=a", applied("op", "a"))
	object.Annotate(o.Live, wellknown.AddedAnnotation, "old")
	o.Live.SetResourceVersion("7")
	body := decide.Next(o).Body
	objecttest.Equal(t, "the body", fmt.Sprint(body.GetResourceVersion(), body.Object["imagePullSecrets"], body.Object["a"]), "7[map[name:theirs] map[name:new]]scaled")
}

func TestAdoption(t *testing.T) {
	stranger := func(o *decide.Object) { o.Live.Object["metadata"] = map[string]any{"namespace": "shop", "name": "web"} }
	controlledBy := func(uid types.UID) func(*decide.Object) {
		return func(o *decide.Object) {
			stranger(o)
			o.Live.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "p", UID: uid, Controller: new(true)}})
		}
	}
	for reason, test := range map[string]struct {
		policy      string
		change      func(*decide.Object)
		otherExists bool
		want        string
	}{
		"a stranger's":               {"", stranger, false, "refuse: is not ours"},
		"a stranger's, to adopt":     {"adopt", stranger, false, "apply"},
		"ours, stripped of marks":    {"", func(o *decide.Object) { stranger(o); o.WasMember = true }, false, "apply"},
		"one that we released":       {"", func(o *decide.Object) { set.Release(o.Live).ApplyTo(o.Live) }, false, "apply"},
		"a copy of a member":         {"", func(o *decide.Object) { o.Live.SetOwnerReferences(nil); o.Live.SetName("copy") }, false, "refuse: is not ours"},
		"our owner's":                {"", controlledBy(set.Owner.UID), false, "apply"},
		"another controller's":       {"adopt", controlledBy("other"), true, "refuse: its controller, Pod p"},
		"a vanished controller's":    {"adopt", controlledBy("other"), false, "prepare"},
		"the same, and not to adopt": {"", controlledBy("other"), false, "refuse: its controller"},
		"another set's":              {"", func(o *decide.Object) { o.Set = ownership.NewSet(set.Manager, "extra", set.Owner) }, false, "refuse: applied by op"},
	} {
		t.Run(reason, func(t *testing.T) {
			o := changing(t, configMap, configMap, test.policy)
			test.change(&o)
			step := decide.Next(o)
			if step.Kind == decide.Probe {
				o.History.OtherOwners = map[decide.OtherOwner]bool{step.Probe.OtherOwner: test.otherExists}
				step = decide.Next(o)
			}
			expect(t, step, test.want)
		})
	}
}

func TestBackoff(t *testing.T) {
	var backoff decide.Backoff
	var pauses []int
	conflict, now := decide.Conflict{Path: "data.k", Manager: "other"}, time.Now()
	for range 16 {
		pause := backoff.Wait(conflict, now)
		now, pauses = now.Add(pause), append(pauses, int(pause.Seconds()))
		backoff = backoff.Repaired(conflict, now)
	}
	objecttest.Equal(t, "pauses", pauses, []int{0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300})
	objecttest.Equal(t, "the pause for another field", backoff.Wait(decide.Conflict{Path: "data.other"}, now), 0)
	objecttest.Equal(t, "the pause after a deletion between", backoff.Repaired(decide.Conflict{}, now).Wait(conflict, now), 5*time.Minute)
	later := now.Add(7 * time.Minute)
	objecttest.Equal(t, "the pause after a repair that lasted", backoff.Repaired(conflict, later).Wait(conflict, later), 0)

	o := changing(t, configMap, configMap, "")
	o.Backoff, o.Now = backoff, now
	expect(t, decide.Next(o), "apply") // Our own change is never put off.
	o.Verdict = drift.Verdict{Drifts: []drift.Drift{{Path: conflict.Path, Manager: conflict.Manager}}}
	expect(t, decide.Next(o), "wait: other keeps changing data.k")
}

func TestPrepare(t *testing.T) {
	const proof = "metadata annotations " + wellknown.MemberAnnotation
	for reason, test := range map[string]struct {
		entries objecttest.Entries
		want    []string
	}{
		"replicas that we drop get a keeper": {
			objecttest.Entries{applied("op", "spec paused", "spec replicas")}, []string{"op-replicas: .spec.replicas", "op: .spec.paused"},
		},
		"a previous manager keeps only its finalizers": {
			objecttest.Entries{updated("manager", "spec paused", "metadata finalizers")}, []string{"manager: .metadata.finalizers", "op: .spec.paused"},
		},
		"a backup tool stops sharing our fields": {
			objecttest.Entries{applied("op", "spec paused", proof), updated("backup", "spec paused", "spec theirs", proof)},
			[]string{"backup: .spec.theirs", "op: .metadata.annotations." + wellknown.MemberAnnotation, "op: .spec.paused"},
		},
	} {
		t.Run(reason, func(t *testing.T) {
			o := changing(t, deployment+"spec: {replicas: 3, paused: true}", deployment+"spec: {}", "", test.entries...)
			o.Previous = []string{"manager"}
			step := decide.Next(o)
			expect(t, step, "prepare")
			objecttest.Equal(t, "ownership", ownedAfter(t, step), test.want)

			step.Patch.ApplyTo(o.Live)
			expect(t, decide.Next(o), "apply") // Even after a crash, once is enough.
		})
	}
}

func TestDerivedFieldIsTakenWhenItGoesStale(t *testing.T) {
	const (
		pod       = "spec template spec "
		container = pod + "containers name=a "
	)
	ours := applied("op", container, container+"name", container+"image", pod+"serviceAccountName")
	podSpec := func(spec string) string { return deployment + "spec: {template: {spec: {" + spec + "}}}" }
	live := podSpec(`serviceAccountName: a, serviceAccount: a, containers: [{name: a, image: "app:1", imagePullPolicy: IfNotPresent}]`)
	for reason, test := range map[string]struct {
		account, image string
		other          metav1.ManagedFieldsEntry
		taken          string
	}{
		"another tag and account":            {account: "b", image: "app:2"},
		"a digest":                           {account: "a", image: "app@sha256:a"},
		"the latest tag":                     {account: "a", image: "app:latest", taken: "imagePullPolicy"},
		"no tag, behind a port":              {account: "a", image: "host:5000/app", taken: "imagePullPolicy"},
		"a default credited to an update":    {account: "a", image: "app", other: updated("other", container+"imagePullPolicy"), taken: "imagePullPolicy"},
		"a policy that another applies":      {account: "a", image: "app", other: applied("other", container+"imagePullPolicy")},
		"no account":                         {image: "app:1", taken: "serviceAccount"},
		"a twin credited to an update":       {image: "app:1", other: updated("other", pod+"serviceAccount"), taken: "serviceAccount"},
		"an account that another also wants": {image: "app:1", other: applied("other", pod+"serviceAccountName")},
	} {
		t.Run(reason, func(t *testing.T) {
			want := podSpec(fmt.Sprintf("serviceAccountName: %s, containers: [{name: a, image: %q}]", test.account, test.image))
			o := changing(t, live, strings.Replace(want, "serviceAccountName: ,", "", 1), "", ours, test.other)
			step := decide.Next(o)
			if test.taken == "" {
				expect(t, step, "apply")
				return
			}
			expect(t, step, "prepare")
			before := objecttest.Ownership(t, objecttest.Entries{ours})
			gained := slices.DeleteFunc(ownedAfter(t, step), func(line string) bool { return slices.Contains(before, line) })
			if len(gained) != 1 || !strings.HasPrefix(gained[0], "op: ") || !strings.HasSuffix(gained[0], "."+test.taken) {
				t.Errorf("the patch leaves %q, want %s taken", gained, test.taken)
			}
		})
	}
}

func TestClashTakesOnlyTheAdditionsThatAreToBlame(t *testing.T) {
	o := changing(t, service+"spec: {theirs: x, ports: [{port: 8080, name: http}, {port: 9000, name: debug}]}", service+"spec: {ports: [{port: 80, name: http}]}", "",
		updated("other", "spec theirs", "spec ports port=8080", "spec ports port=9000"))
	o.History.Refusal = invalid("spec.ports[2].name")
	step := afterDryRuns(o, func(probe decide.Step) error {
		if strings.Count(fmt.Sprint(probe.Body.Object["spec"]), "http") > 1 {
			return o.History.Refusal
		}
		return nil
	})
	expect(t, step, "take")
	objecttest.Equal(t, "ownership", ownedAfter(t, step), []string{"op: .spec.ports[port=8080]", "other: .spec.ports[port=9000]", "other: .spec.theirs"})

	expect(t, afterDryRuns(o, func(decide.Step) error { return o.History.Refusal }), "refuse: not marked Recreate")
	expect(t, afterDryRuns(o, func(decide.Step) error { return errors.New("no answer") }), "refuse: a dry run failed: no answer")
	o.History.Refusal = apierrors.NewInvalid(object.Service, "web", field.ErrorList{field.TooMany(field.NewPath("spec", "ports"), 3, 2)})
	expect(t, afterDryRuns(o, func(decide.Step) error { return nil }), "refuse") // Nothing is removed to make room.
}
