package mirror

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// addedPrefix and the name of the home namespace make the annotation that lists
// the pull secrets which the mirror added.
const addedPrefix = "added.mirror.example.com/"

// A linker lists the copies of registry credentials on the ServiceAccounts beside
// them. The accounts are not ours to own or delete, so it patches them and does not apply.
type linker struct {
	Mirror
	client client.Client
}

func (l *linker) ReconcileServiceAccount(
	ctx context.Context, account *corev1.ServiceAccount,
) (reconcile.Result, error) {
	copies, err := l.copies(ctx, l.client, client.InNamespace(account.Namespace))
	if err != nil {
		return reconcile.Result{}, err
	}
	wanted := sets.New[string]()
	for _, secret := range copies {
		if secret.Type == corev1.SecretTypeDockerConfigJson || secret.Type == corev1.SecretTypeDockercfg {
			wanted.Insert(secret.Name)
		}
	}
	before := account.DeepCopy()
	link(account, addedPrefix+l.Home, wanted)
	if equality.Semantic.DeepEqual(before, account) {
		return reconcile.Result{}, nil
	}
	// A patch replaces the whole list, so it is locked. The change that it lost to wakes the loop.
	err = l.client.Patch(ctx, account, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// link makes the account list the wanted pull secrets. It removes only those that
// it once added, which it notes in an annotation.
func link(account *corev1.ServiceAccount, annotation string, wanted sets.Set[string]) {
	added := sets.New(strings.Fields(account.Annotations[annotation])...)
	account.ImagePullSecrets = slices.DeleteFunc(account.ImagePullSecrets, func(entry corev1.LocalObjectReference) bool {
		return added.Has(entry.Name) && !wanted.Has(entry.Name)
	})
	added = added.Intersection(wanted)
	for _, name := range sets.List(wanted) {
		if entry := (corev1.LocalObjectReference{Name: name}); !slices.Contains(account.ImagePullSecrets, entry) {
			account.ImagePullSecrets = append(account.ImagePullSecrets, entry)
			added.Insert(name)
		}
	}
	delete(account.Annotations, annotation)
	if added.Len() > 0 {
		metav1.SetMetaDataAnnotation(&account.ObjectMeta, annotation, strings.Join(sets.List(added), " "))
	}
}

func (l *linker) accountsBeside(ctx context.Context, secret client.Object) []reconcile.Request {
	return requestsFor(ctx, l.client, &corev1.ServiceAccountList{}, client.InNamespace(secret.GetNamespace()))
}
