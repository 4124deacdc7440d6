package chart

import (
	"context"
	"errors"
	"fmt"
	"slices"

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
	stored, err := r.listOwnSecrets(ctx, client.MatchingFields{"type": releaseType})
	if err != nil {
		return nil, fmt.Errorf("looking for the release under another name: %w", err)
	}
	stored = slices.DeleteFunc(stored, func(secret corev1.Secret) bool { return secret.Type != releaseType })
	for _, secret := range stored {
		if secret.Name == r.releaseKey().Name { // The watch has yet to show it.
			return nil, fmt.Errorf("the Secret %s has only just appeared", r.releaseKey())
		}
		if !pass.Recall[bool](pass.From(ctx).Memory, claimedRelease(secret.Name)) {
			return formerRelease(&secret, r.owner)
		}
	}
	if r.installed {
		empty.lost = len(stored) == 0
		return empty, nil
	}
	return r.helmsRelease(ctx, empty, values)
}

// formerRelease leaves out what would do harm if secret belonged to a second chart which the owner also has.
func formerRelease(secret *corev1.Secret, owner client.Object) (*release, error) {
	rel, err := decodeRelease(client.ObjectKeyFromObject(secret), secret.Data[releaseKey])
	if err != nil {
		return nil, err
	}
	rel.DataHooks, rel.renamed = nil, true
	rel.passTo(owner.GetUID(), wasTornDown(secret))
	return rel, nil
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
