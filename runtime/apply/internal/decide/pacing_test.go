package decide_test

import (
	"cmp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
)

func TestWhoGetsAPlace(t *testing.T) {
	const build, secret = decide.Build, decide.Cause("secret")
	place := func(owner string, cause decide.Cause) decide.Place {
		return decide.Place{Owner: object.ID{Kind: "Widget", Name: owner}, Cause: cause}
	}
	type places = []decide.Place
	for reason, test := range map[string]struct {
		marked, reserved places
		wanted           decide.Cause
		granted          bool
		under            decide.Cause
	}{
		"a place is free":                     {marked: places{place("a", build)}, granted: true},
		"labels take all places":              {marked: places{place("a", build), place("b", build)}},
		"a reservation counts":                {marked: places{place("a", build)}, reserved: places{place("b", build)}},
		"an owner counts once":                {marked: places{place("a", build), place("a", build)}, reserved: places{place("a", build)}, granted: true},
		"an owner that is gone holds nothing": {marked: places{place("a", build), place("gone", build)}, granted: true},
		"a holder goes on":                    {marked: places{place("a", build), place("me", build)}, granted: true},
		"an input holds up no build":          {marked: places{place("a", secret), place("b", secret)}, granted: true},
		"a build holds up no input":           {marked: places{place("a", build), place("b", build)}, wanted: secret, granted: true, under: secret},
		"an input has a limit too":            {marked: places{place("a", secret), place("b", secret)}, wanted: secret, under: secret},
		"a build's place covers an input":     {marked: places{place("a", secret), place("b", secret), place("me", build)}, wanted: secret, granted: true},
		"an input's place covers no build":    {marked: places{place("a", build), place("b", build), place("me", secret)}},
	} {
		var marked []decide.MarkedWorkload
		for _, place := range test.marked {
			marked = append(marked, decide.MarkedWorkload{Place: place})
		}
		holders := decide.HoldersOf(marked, test.reserved, func(owner object.ID) bool { return owner.Name == "gone" })
		got, granted := decide.Pacing{Limit: 2}.Grant(holders, place("me", test.wanted))
		objecttest.Equal(t, reason+": granted", granted, test.granted)
		objecttest.Equal(t, reason+": place", got, place("me", test.under))
	}
}

func TestWhatRestartsNeed(t *testing.T) {
	a, b := object.ID{Kind: "Secret", Name: "a"}, object.ID{Kind: "Secret", Name: "b"}
	type restarts = []decide.Restart
	for reason, test := range map[string]struct {
		restarts restarts
		need     decide.Need
		input    object.ID
	}{
		"nothing restarts":                   {},
		"a build":                            {restarts: restarts{{}}, need: decide.NeedsPlace},
		"one input":                          {restarts{{Input: a}, {Input: a}}, decide.NeedsPlace, a},
		"two inputs count as the build":      {restarts: restarts{{Input: a}, {Input: b}, {Input: b}}, need: decide.NeedsPlace},
		"an input with a build":              {restarts: restarts{{}, {Input: a}}, need: decide.NeedsPlace},
		"an earlier wave is unhealthy":       {restarts: restarts{{Blocked: true}}},
		"its cure needs no place":            {restarts: restarts{{Blocked: true, CureWaits: true}}},
		"a blocked restart has no say":       {restarts{{Input: a}, {Blocked: true, WasQueued: true}}, decide.NeedsPlace, a},
		"a place lasts through waves":        {restarts: restarts{{Blocked: true, Marked: true}}, need: decide.NeedsPlace},
		"a wave fails while it is queued":    {restarts: restarts{{Blocked: true, WasQueued: true}}, need: decide.NeedsHealth},
		"the queue holds back a wave's cure": {restarts: restarts{{Blocked: true, WasQueued: true, CureWaits: true}}, need: decide.NeedsPlace},
	} {
		need, input := decide.NeedOf(test.restarts)
		objecttest.Equal(t, reason+": need", need, test.need)
		objecttest.Equal(t, reason+": input", input, test.input)
	}
}

func TestWhichChangesRestartPods(t *testing.T) {
	const (
		v1       = "template: {spec: {containers: [{image: '1'}]}}, containers: [{image: '1'}]"
		v2       = "template: {spec: {containers: [{image: '2'}]}}, containers: [{image: '2'}]"
		onDelete = ", updateStrategy: {type: OnDelete}"
		updated  = "replicas: 2, updatedReplicas: 2, desiredNumberScheduled: 2"
		outdated = "replicas: 2, updatedReplicas: 0"
	)
	partition := func(n string) string { return ", updateStrategy: {rollingUpdate: {partition: " + n + "}}" }
	versions := map[string]string{"Pod": "v1", "Job": "batch/v1", "Gadget": "example.com/v1"}
	for reason, test := range map[string]struct {
		kind, before, after, status  string
		recreated, deletesPods, want bool
	}{
		"a new template":             {kind: "Deployment", before: v1, after: v2, want: true},
		"new replicas":               {kind: "Deployment", before: v1, after: v1 + ", replicas: 3"},
		"no pods":                    {kind: "Deployment", before: v1 + ", replicas: 0", after: v2},
		"paused":                     {kind: "Deployment", before: v1, after: v2 + ", paused: true"},
		"resumed with old pods":      {kind: "Deployment", before: v2 + ", paused: true", after: v2, status: outdated, want: true},
		"resumed with new pods":      {kind: "Deployment", before: v2 + ", paused: true", after: v2},
		"a recreated DaemonSet":      {kind: "DaemonSet", before: v1, after: v1, recreated: true, want: true},
		"OnDelete":                   {kind: "DaemonSet", before: v1, after: v2 + onDelete},
		"OnDelete, and we delete":    {kind: "StatefulSet", before: v1, after: v2 + onDelete, deletesPods: true, want: true},
		"no longer OnDelete":         {kind: "StatefulSet", before: v2 + onDelete, after: v2, status: outdated, want: true},
		"behind a partition":         {kind: "StatefulSet", before: v1, after: v2 + partition("2")},
		"a lower partition":          {kind: "StatefulSet", before: v2 + partition("1"), after: v2 + partition("0"), status: outdated, want: true},
		"recreated around its pods":  {kind: "StatefulSet", before: v1, after: v1, recreated: true},
		"recreated with a new image": {kind: "StatefulSet", before: v1, after: v2, recreated: true, want: true},
		"an updated ReplicaSet":      {kind: "ReplicaSet", before: v1, after: v2},
		"a recreated Job":            {kind: "Job", before: v1, after: v2, recreated: true, want: true},
		"a Pod's image":              {kind: "Pod", before: v1, after: v2, want: true},
		"an unknown kind":            {kind: "Gadget", before: v1, after: v2, recreated: true},
	} {
		workload := func(spec string) *unstructured.Unstructured {
			obj := objecttest.Parse(t, "{spec: {"+spec+"}, status: {"+cmp.Or(test.status, updated)+"}}")
			obj.SetAPIVersion(cmp.Or(versions[test.kind], "apps/v1"))
			obj.SetKind(test.kind)
			if object.Replicas.Get(obj.Object) == nil {
				object.Replicas.Set(obj.Object, int64(2))
			}
			return obj
		}
		got := decide.Pacing{DeletesPods: test.deletesPods}.RestartsPods(workload(test.before), workload(test.after), test.recreated)
		objecttest.Equal(t, reason, got, test.want)
	}
}

func TestWhenAWorkloadIsRollingOut(t *testing.T) {
	for reason, test := range map[string]struct {
		pods                       decide.Pods
		healthy, deletesPods, want bool
	}{
		"unhealthy":              {pods: decide.Pods{Wanted: 1}, want: true},
		"healthy":                {pods: decide.Pods{Wanted: 1}, healthy: true},
		"paused":                 {pods: decide.Pods{Wanted: 1, Outdated: 1, Paused: true}},
		"nobody deletes pods":    {pods: decide.Pods{Wanted: 1, Outdated: 1, OnDelete: true}},
		"we have pods to delete": {pods: decide.Pods{Wanted: 1, Outdated: 1, OnDelete: true}, healthy: true, deletesPods: true, want: true},
		"we have deleted all":    {pods: decide.Pods{Wanted: 1, OnDelete: true}, healthy: true, deletesPods: true},
	} {
		objecttest.Equal(t, reason, decide.Pacing{DeletesPods: test.deletesPods}.RollingOut(test.pods, test.healthy), test.want)
	}
}

func TestOnlyAProvedMemberShowsAPlace(t *testing.T) {
	set := objecttest.Set()
	live := objecttest.Parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}}`)
	if err := set.Mark(live, false); err != nil {
		t.Fatal(err)
	}
	isMarked := func(obj *unstructured.Unstructured) bool {
		_, marked := decide.MarkOf(obj)
		return marked
	}
	objecttest.Equal(t, "at first", isMarked(live), false)
	for _, cause := range []decide.Cause{"secret", decide.Build} {
		decide.Mark(set, live, cause).Patch.ApplyTo(live)
		mark, _ := decide.MarkOf(live)
		objecttest.Equal(t, "the place", mark.Place, decide.Place{Owner: set.Owner.ID, Cause: cause})
		objecttest.Equal(t, "marking it again", decide.Mark(set, live, cause).Kind, decide.None)
	}
	copied := live.DeepCopy()
	copied.SetName("copy")
	objecttest.Equal(t, "a copy", isMarked(copied), false)
	decide.Unmark(set, live).Patch.ApplyTo(live)
	objecttest.Equal(t, "at last", isMarked(live), false)
}

func TestWhichEditsOfASpecAreOnlyScaling(t *testing.T) {
	field := decide.ScaledField([]metav1.ManagedFieldsEntry{
		{FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:port":{}}}`)},
		{Subresource: "scale", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{".":{},"f:web":{"f:size":{}}}}`)},
	})
	objecttest.Equal(t, "the scaled field", field, "spec.web.size")
	sum := func(spec string) int64 { return decide.SpecSum(objecttest.Parse(t, "{spec: {"+spec+"}}").Object) }
	for spec, want := range map[string]bool{
		`web: {size: 500, image: a}, port: 80, hosts: [x]`:          true,
		`web: {image: a}, port: 80, hosts: [x]`:                     true,
		`web: {size: 2, image: a}, port: 81, hosts: [x]`:            false,
		`web: {size: 3, image: a}, port: 79, hosts: [x]`:            false,
		`web: {size: 3, image: b}, port: 80, hosts: [x]`:            false,
		`web: {size: 3, image: a}, port: 80, hosts: [z]`:            false,
		`web: {size: 3, image: a}, port: 80, hosts: [x], tls: true`: false,
	} {
		objecttest.Equal(t, spec, decide.OnlyScaled(sum(`web: {size: 2, image: a}, port: 80, hosts: [x]`), sum(spec), field), want)
	}
}
