package engine

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/claims"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// checkSuccessor returns nil if successor can take over the pods and claims of the live StatefulSet.
// It changes nothing.
func (e *execution) checkSuccessor(ctx context.Context, successor *unstructured.Unstructured) error {
	var old, next appsv1.StatefulSet
	if err := cmp.Or(convert.Into(e.object.Live, &old), convert.Into(successor, &next)); err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(old.Spec.Selector, next.Spec.Selector) {
		if err := e.checkPodsAreAdopted(ctx, old.Spec.Selector, next.Spec.Selector); err != nil {
			return err
		}
	}
	sizer := claimSizer{e.runner}
	all, _, err := sizer.find(ctx, &next, claims.Selector(&old))
	if err != nil {
		return err
	}
	if err := claims.CheckSmaller(&old, &next, all); err != nil && !e.object.Desired.Policy.Disposable {
		return terminal.Mark(err)
	}
	return sizer.prove(ctx, claims.ToResize(all))
}

func (e *execution) checkPodsAreAdopted(ctx context.Context, old, next *metav1.LabelSelector) error {
	selector, err := metav1.LabelSelectorAsSelector(next)
	if err != nil {
		return err
	}
	pods, err := e.engine.listCore(ctx, object.Pod.Kind, e.item.entry.ID.Namespace, old)
	if err != nil {
		return fmt.Errorf("its pods cannot be listed: %w", err)
	}
	for _, pod := range pods {
		if err := decide.CheckPodIsAdopted(e.object.Live, pod, selector); err != nil {
			return err
		}
	}
	return nil
}

// listCore asks the server for objects of the core group. It starts no watch, so it needs only the right to list.
func (e *Engine) listCore(
	ctx context.Context, kind, namespace string, selector *metav1.LabelSelector,
) ([]*unstructured.Unstructured, error) {
	of, err := e.target.Served(ctx, corev1.SchemeGroupVersion.WithKind(kind))
	if err != nil {
		return nil, err
	}
	snapshots, err := e.target.Select(ctx, of, namespace, selector)
	if err != nil {
		return nil, err
	}
	objects := make([]*unstructured.Unstructured, len(snapshots))
	for i, snapshot := range snapshots {
		if objects[i], err = snapshot.Decode(); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
