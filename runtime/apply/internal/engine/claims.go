package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/claims"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// A claimSizer gives the volume claims of a StatefulSet that is marked Recreate the sizes of its templates.
// It gathers the facts for package claims, and carries out the answer.
type claimSizer struct{ steps *runner }

// follow comes after the steps of an item. It resizes the item's claims, and keeps the item from
// counting as healthy until they have their sizes.
func (s claimSizer) follow(ctx context.Context, it *item) {
	if !followsClaims(it) {
		return
	}
	err := s.converge(ctx, it)
	switch {
	case err == nil:
	case it.outcome.Action == report.Unchanged:
		it.refuse(err)
	default:
		it.fail(err)
	}
}

// followsClaims reports whether an item is a StatefulSet that has its desired templates, or has just been
// deleted in order to get them.
func followsClaims(it *item) bool {
	if !it.isOf(object.StatefulSet) || it.phase != "" || it.failure != nil || !it.exists() {
		return false
	}
	isWritten := it.progress == decide.Done && !it.contested || it.outcome.Action == report.Recreated
	return isWritten && it.entry.Policy.Recreate && !it.entry.Summary.WrittenOnce()
}

func (s claimSizer) converge(ctx context.Context, it *item) error {
	members := s.steps.members
	if err := members.open(it); err != nil {
		return err
	}
	memory, watched := s.steps.memory, s.steps.engine.inputs(ctx).Watched()
	version := it.work.want.Fingerprint + "/" + contentVersion(it.work.live)
	if !watched && memory.SizedClaims[it.entry.ID] == version {
		return nil
	}
	set, err := withDesiredTemplates(it.work)
	if err != nil {
		return err
	}
	all, reads, err := s.find(ctx, set, claims.Selector(set))
	if err != nil {
		return err
	}
	if watched {
		members.claimReads = append(members.claimReads, reads...)
	}

	resized, awaited := claims.ToResize(all), claims.Awaited(all)
	if len(resized)+len(awaited) == 0 {
		if !watched {
			memory.SizedClaims = with(memory.SizedClaims, it.entry.ID, version)
		}
		return nil
	}
	members.stepped = true
	if !watched {
		s.steps.effects.wakeAfter(tracker.Poll, decide.UnwatchedRetry)
	}
	it.work.claims, err = s.resize(ctx, resized)
	for _, claim := range awaited {
		await(it, claim)
	}
	return err
}

// await puts the health of a claim into the outcomes, where the owner's Ready condition finds its name.
// It also keeps the StatefulSet from counting as healthy, so that later waves wait.
func await(it *item, claim *claims.Claim) {
	id, state := object.IDOf(claim.Live), claim.Health()
	i := slices.IndexFunc(it.work.claims, func(outcome *report.Outcome) bool { return outcome.ID == id })
	if i < 0 {
		i = len(it.work.claims)
		it.work.claims = append(it.work.claims, &report.Outcome{ID: id, Action: report.Unchanged})
	}
	it.work.claims[i].Health, it.work.claims[i].Message = state.State, "it "+state.Message
	if it.health == health.Healthy {
		it.setHealth(health.Report{State: health.Progressing, Message: "its claim " + claim.Name + " " + state.Message})
	}
}

// withDesiredTemplates returns the live StatefulSet with the claim templates that it has, or that its successor gets.
func withDesiredTemplates(w *work) (*appsv1.StatefulSet, error) {
	want := w.want.Content.DeepCopy()
	for _, ignored := range w.want.Policy.Ignore {
		ignored.Copy(w.live.Object, want.Object)
	}
	var live, desired appsv1.StatefulSet
	err := cmp.Or(convert.Into(w.live, &live), convert.Into(want, &desired))
	live.Spec.VolumeClaimTemplates = desired.Spec.VolumeClaimTemplates
	return &live, err
}

// find returns the claims of set, and the reads that found them. It leaves out a claim that
// the owner's set lists itself, since that claim has a desired size of its own.
func (s claimSizer) find(
	ctx context.Context, set *appsv1.StatefulSet, selector labels.Selector,
) (all []*claims.Claim, reads []tracker.Read, err error) {
	if len(set.Spec.VolumeClaimTemplates) == 0 {
		return nil, nil, nil
	}
	read := func(name string, selector labels.Selector) ([]*unstructured.Unstructured, error) {
		query := tracker.Read{ID: claimID(set.Namespace, name), Selector: selector}
		found, err := s.steps.engine.findInputs(ctx, query)
		if err != nil {
			return nil, err
		}
		query.Version = versionOf(found)
		reads = append(reads, query)
		return decodeInputs(found)
	}
	finder := claims.Finder{Manager: s.steps.memory.Set.Manager.Name}
	finder.Get = func(name string) (*unstructured.Unstructured, error) {
		found, err := read(name, nil)
		if len(found) == 0 {
			return nil, err
		}
		return found[0], err
	}
	if finder.Labelled, err = read("", selector); err == nil {
		all, err = finder.Find(set)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("its claims cannot be read: %w", err)
	}
	return slices.DeleteFunc(all, s.isMember), reads, nil
}

func (s claimSizer) isMember(claim *claims.Claim) bool {
	it := s.steps.members.byID[claimID(claim.Namespace, claim.Name)]
	return it != nil && it.entry.Applied()
}

func claimID(namespace, name string) object.ID {
	return object.ID{Kind: object.Claim.Kind, Namespace: namespace, Name: name}
}
