package plan

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

var gatekeeper = regexp.MustCompile(`admission webhook "[\w.-]+"|ValidatingAdmissionPolicy '[\w.-]+'`)

// Gatekeeper names the webhook or admission policy that err came from, or returns "".
func Gatekeeper(err error) string { return gatekeeper.FindString(err.Error()) }

// Rejections returns the causes of err if it is the server's own validation of
// fields outside metadata, which is how an immutable field shows. Otherwise it returns nil.
func Rejections(err error) []metav1.StatusCause {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil || Gatekeeper(err) != "" {
		return nil
	}
	causes := status.ErrStatus.Details.Causes
	if slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool {
		return cause.Field == "" || cause.Field == "<nil>" || strings.HasPrefix(cause.Field, "metadata")
	}) {
		return nil
	}
	return causes
}

// Recurs reports whether other rejects every field that err does, in the same way.
func Recurs(err, other error) bool {
	again := Rejections(other)
	return !slices.ContainsFunc(Rejections(err), func(cause metav1.StatusCause) bool {
		return !slices.ContainsFunc(again, func(c metav1.StatusCause) bool { return c.Field == cause.Field && c.Type == cause.Type })
	})
}

// Permanent reports whether the server will refuse an object with err for as long as the object stays the same.
func Permanent(id object.ID, err error) bool {
	// A definition or a policy may change, and a port or an address may be freed.
	return apierrors.IsInvalid(err) && object.BuiltIn(id.Group) && Gatekeeper(err) == "" && id.Kind != "Service"
}

// MayRecreate returns nil if policy allows replacing live to get desired, and otherwise why not.
func MayRecreate(desired *object.Desired, live *unstructured.Unstructured, manager string) error {
	kind, policy := desired.ID.GroupKind(), *desired.Policy
	switch {
	case policy.Keep || StoredPolicy(live).Keep:
		return errors.New("it is marked Keep")
	case !policy.Recreate && !object.KeyValue(kind):
		return errors.New("it is not marked Recreate")
	case kind != object.StatefulSet && Kept(live, policy): // A StatefulSet's claims are orphaned, so they stay.
		return errors.New("it holds data and is not marked Disposable")
	case policy.Recreate:
		return nil
	}
	for _, field := range object.DataFields {
		if keys := foreign(desired, live, manager, object.Path{{Field: field}}); len(keys) > 0 {
			return fmt.Errorf("another writer's keys %q would be lost, and it is not marked Recreate", keys)
		}
	}
	return nil
}

// foreign lists the keys of the map at path that are not desired, and not manager's alone.
func foreign(desired *object.Desired, live *unstructured.Unstructured, manager string, path object.Path) []string {
	held, _ := path.Get(live.Object).(map[string]any)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(held)), func(key string) bool {
		return path.Child(key).Get(desired.Content.Object) != nil || drift.OwnsAlone(live, manager, path.Child(key))
	})
}

// Replacement returns what to create in place of old: desired, with the values that
// others had put in old. It also returns the paths of their labels and annotations.
func Replacement(desired *object.Desired, old *unstructured.Unstructured, manager string) (body *unstructured.Unstructured, theirs []object.Path) {
	body = Body(desired, old, manager)
	body.SetUID("")
	body.SetResourceVersion("")
	for _, path := range []object.Path{object.Labels, object.Annotations} {
		for _, key := range foreign(desired, old, manager, path) {
			if key != corev1.LastAppliedConfigAnnotation && (!object.Ours(key) || key == object.RetryAnnotation) {
				theirs = append(theirs, path.Child(key))
			}
		}
	}
	kept := slices.Concat(theirs, desired.Policy.Ignore)
	if leavesReplicas(body) {
		kept = append(kept, Replicas)
	}
	for _, path := range kept {
		path.Copy(old.Object, body.Object)
	}
	return body, theirs
}
