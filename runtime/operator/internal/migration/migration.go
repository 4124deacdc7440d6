// Package migration rewrites the objects of a custom kind in its storage version, so that the other
// versions can be removed from its CRD.
package migration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/managedfields"
)

const workers = 8

// A Migration rewrites the objects of one kind. It may be interrupted and repeated.
type Migration struct {
	// Client has no cache, and its scheme has CustomResourceDefinition.
	Client client.Client
	// Kind has the version that the controller uses, which stays.
	Kind schema.GroupVersionKind
	// Advance is called after each object.
	Advance func(total int)
}

// A Result says what a migration has done.
type Result struct {
	Objects int
	// Version is the only version that is stored now.
	Version string
}

// Run rewrites every object, and then removes the other versions from the CRD's status.storedVersions.
func (m Migration) Run(ctx context.Context) (Result, error) {
	crd, err := m.definition(ctx)
	if err != nil {
		return Result{}, err
	}
	stored := m.Kind.GroupKind().WithVersion(storageVersion(crd))
	keys, err := m.list(ctx, stored)
	if err != nil {
		return Result{}, err
	}

	errs := make([]error, len(keys))
	var group errgroup.Group
	group.SetLimit(workers)
	for i, key := range keys {
		group.Go(func() error {
			errs[i] = m.rewrite(ctx, stored, key)
			m.Advance(len(keys))
			return context.Cause(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	if err := errors.Join(errs...); err != nil {
		return Result{}, fmt.Errorf("these objects are not rewritten, so no version may be removed yet:\n%w", err)
	}
	return Result{Objects: len(keys), Version: stored.Version}, m.recordOnly(ctx, stored.Version)
}

func (m Migration) definition(ctx context.Context) (*apiextensionsv1.CustomResourceDefinition, error) {
	mapping, err := m.Client.RESTMapper().RESTMapping(m.Kind.GroupKind())
	if err != nil {
		return nil, err
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	return crd, m.Client.Get(ctx, client.ObjectKey{Name: mapping.Resource.GroupResource().String()}, crd)
}

func storageVersion(crd *apiextensionsv1.CustomResourceDefinition) string {
	isStorage := func(version apiextensionsv1.CustomResourceDefinitionVersion) bool { return version.Storage }
	// The server refuses a CRD that has no storage version.
	return crd.Spec.Versions[slices.IndexFunc(crd.Spec.Versions, isStorage)].Name
}

func (m Migration) list(ctx context.Context, kind schema.GroupVersionKind) (keys []client.ObjectKey, err error) {
	listPage := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page := &metav1.PartialObjectMetadataList{}
		page.SetGroupVersionKind(kind)
		return page, m.Client.List(ctx, page, client.Limit(options.Limit), client.Continue(options.Continue))
	}
	err = pager.New(listPage).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		keys = append(keys, client.ObjectKeyFromObject(item.(client.Object)))
		return nil
	})
	return keys, err
}

// rewrite patches an object's managedFields. Even if they stay as they are, the server stores the object anew.
func (m Migration) rewrite(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		obj := &metav1.PartialObjectMetadata{}
		obj.SetGroupVersionKind(kind)
		if err := m.Client.Get(ctx, key, obj); err != nil {
			return err
		}
		entries, err := managedfields.Restate(obj.ManagedFields, kind.GroupVersion(), m.Kind.GroupVersion())
		if err != nil {
			return err
		}
		metadata := metav1.ObjectMeta{ResourceVersion: obj.ResourceVersion, ManagedFields: entries}
		patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metadata})
		if err != nil {
			return err
		}
		return m.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch))
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func (m Migration) recordOnly(ctx context.Context, version string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		crd, err := m.definition(ctx)
		if err != nil {
			return err
		}
		if now := storageVersion(crd); now != version {
			return fmt.Errorf("the storage version has changed from %s to %s meanwhile: migrate again", version, now)
		}
		crd.Status.StoredVersions = []string{version}
		return m.Client.Status().Update(ctx, crd)
	})
}
