package chart

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A claimedRelease is a key in an owner's memory: the name of a release's Secret that some chart renders for it.
type claimedRelease string

// missingRelease returns the release of an owner that has none stored under the chart's name.
// That is the release of the chart's former name, or Helm's, or an empty release.
func (r *request) missingRelease(ctx context.Context, values map[string]any) (*release, error) {
	empty := &release{Owner: r.owner.GetUID()}
	if r.owner.GetDeletionTimestamp() != nil {
		return empty, nil
	}
	var secrets, helmHistory []corev1.Secret
	var lists errgroup.Group
	lists.Go(func() (err error) {
		secrets, err = r.listReleases(ctx)
		return err
	})
	if !r.installed && r.cluster != nil {
		lists.Go(func() (err error) {
			helmHistory, err = r.helmHistory(ctx)
			return err
		})
	}
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(secrets, func(secret corev1.Secret) bool { return secret.Name == r.releaseKey().Name }) {
		return nil, fmt.Errorf("the Secret %s has only just appeared", r.releaseKey())
	}
	former, err := r.formerRelease(ctx, secrets)
	switch {
	case former != nil || err != nil:
		return former, err
	case r.installed:
		empty.lost = len(secrets) == 0
		return empty, nil
	case len(helmHistory) == 0:
		return empty, nil
	}
	return r.helmsRelease(ctx, helmHistory, values)
}

// successorOf is for a release that a teardown has left. It returns rel, unless the
// chart has had another name since, and the release has gone on under that name.
func (r *request) successorOf(ctx context.Context, rel *release) (*release, error) {
	secrets, err := r.listReleases(ctx)
	if err != nil {
		return nil, err
	}
	// The names of a release that cannot be read are not known, and it is not needed.
	later, _ := r.formerRelease(ctx, secrets)
	if later != nil && slices.Contains(later.FormerNames, r.releaseKey().Name) &&
		len(later.FormerNames) > len(rel.FormerNames)+1 {
		return later, nil
	}
	return rel, nil
}

func (r *request) listReleases(ctx context.Context) ([]corev1.Secret, error) {
	secrets, err := r.listOwnSecrets(ctx, client.MatchingFields{"type": releaseType})
	if err != nil {
		return nil, fmt.Errorf("looking for the release under another name: %w", err)
	}
	return slices.DeleteFunc(secrets, func(secret corev1.Secret) bool { return secret.Type != releaseType }), nil
}

// formerRelease returns the latest of the releases in secrets that no chart renders, or nil.
// There may be several, since a Secret that a teardown has left is not pruned when the chart is renamed.
func (r *request) formerRelease(ctx context.Context, secrets []corev1.Secret) (latest *release, err error) {
	for _, secret := range secrets {
		if secret.Name == r.releaseKey().Name || pass.Recall[bool](pass.From(ctx).Memory, claimedRelease(secret.Name)) {
			continue
		}
		rel, err := decodeRelease(client.ObjectKeyFromObject(&secret), secret.Data[releaseKey])
		if err != nil {
			return nil, err
		}
		// Its hooks would be in the set twice if it belonged to a second chart of the owner after all.
		rel.DataHooks, rel.renamed = nil, true
		rel.FormerNames = append(rel.FormerNames, secret.Name)
		rel.passTo(r.owner.GetUID(), wasTornDown(&secret))
		if latest == nil || len(rel.FormerNames) > len(latest.FormerNames) {
			latest = rel
		}
	}
	return latest, nil
}

// listOwnSecrets returns the owner's Secrets, and in a cluster only those that selector selects.
// It asks the server, since a watch would last for as long as the owner does.
func (r *request) listOwnSecrets(ctx context.Context, selector client.ListOption) ([]corev1.Secret, error) {
	secrets, err := r.listSecrets(ctx, selector)
	return slices.DeleteFunc(secrets, func(secret corev1.Secret) bool { return !r.belongsToOwner(&secret) }), err
}

func (r *request) listSecrets(ctx context.Context, selector client.ListOption) ([]corev1.Secret, error) {
	namespace := r.owner.GetNamespace()
	if r.cluster != nil {
		var list corev1.SecretList
		err := r.cluster.GetAPIReader().List(ctx, &list, client.InNamespace(namespace), selector)
		return list.Items, err
	}
	kind := corev1.SchemeGroupVersion.WithKind("Secret")
	found, err := r.inputs.FindAll(ctx, kind, inputs.Query{Namespace: namespace})
	secrets := make([]corev1.Secret, len(found))
	for i, secret := range found {
		err = errors.Join(err, secret.Into(&secrets[i]))
	}
	return secrets, err
}

// recallDataHooks finds the hooks that only an install renders, so that they are not pruned.
func (v revision) recallDataHooks(ctx context.Context) error {
	out, err := v.asInstall().keep(ctx, nothingLive)
	if terminal.Is(err) { // The rendering proper reports what matters.
		return nil
	} else if err != nil {
		return err
	}
	spareDataHooks(out.Objects, v.release)
	return nil
}

// checkNothingIsOrphaned is for a release that is lost and gets new values. A Secret that
// it no longer renders may hold the only copy of those values, under an earlier name.
func (r *request) checkNothingIsOrphaned(ctx context.Context, objects []*unstructured.Unstructured) error {
	members, err := r.listOwnSecrets(ctx, client.HasLabels{wellknown.SetLabel})
	if err != nil {
		return err
	}
	for _, secret := range members {
		isMember := secret.Annotations[wellknown.MemberAnnotation] != "" && secret.Type != releaseType
		isRendered := sameIn(objects, stub("Secret", secret.Namespace, secret.Name)) != nil
		if isMember && !isRendered {
			return terminal.Mark(fmt.Errorf("the Secret %s is not written, because it was lost, and the chart "+
				"no longer renders the Secret %s, which may hold values that would now be made anew. To keep "+
				"them, restore the first Secret, or set them in the owner's values. To give them up, "+
				"delete the second Secret",
				r.releaseKey(), client.ObjectKeyFromObject(&secret)))
		}
	}
	return nil
}
