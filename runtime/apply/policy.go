package apply

import (
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Keep says never to delete obj. When it leaves the set, or its owner goes, it is released.
//
// Like every policy helper, Keep annotates obj and returns it, and lets nil through. It does
// not write to an object that has the policy already, so goroutines can share such an object.
func Keep[T client.Object](obj T) T { return with(obj, wellknown.KeepAnnotation, "true") }

// Disposable allows deleting obj although it holds data or other objects. Without it,
// a PersistentVolumeClaim, PersistentVolume, Namespace, CustomResourceDefinition, or
// StatefulSet whose claims go with it, is treated as [Keep].
func Disposable[T client.Object](obj T) T { return with(obj, wellknown.DisposableAnnotation, "true") }

// Adopt allows taking over an existing object of obj's name, unless another live owner has it.
func Adopt[T client.Object](obj T) T { return with(obj, wellknown.AdoptAnnotation, "true") }

// CreateOnly says to create obj if it is missing, and never to update it.
func CreateOnly[T client.Object](obj T) T { return with(obj, wellknown.CreateOnlyAnnotation, "true") }

// Recreate allows deleting and creating obj when the server confirms that a change
// to it is valid but cannot be made in place. ConfigMaps and Secrets need it only
// if they hold another writer's keys. A StatefulSet is recreated around its running pods,
// and if a claim template has grown, its claims are expanded first.
func Recreate[T client.Object](obj T) T { return with(obj, wellknown.RecreateAnnotation, "true") }

// Optional says to skip obj while its kind is not served.
func Optional[T client.Object](obj T) T { return with(obj, wellknown.OptionalAnnotation, "true") }

// Reload restarts the pods of a workload when the data of a ConfigMap or Secret that its pod
// template names changes, whether that is in the set or not. Turning it on restarts nothing.
func Reload[T client.Object](workload T) T { return with(workload, wellknown.ReloadAnnotation, "true") }

// Ignore leaves fields of obj to others once obj is created. Paths look like
// spec.replicas, spec.template.spec.containers[name=app].image or data[app.conf].
func Ignore[T client.Object](obj T, paths ...string) T {
	return withMore(obj, wellknown.IgnoreAnnotation, strings.Join(paths, ","))
}

// Wave puts obj in wave n of its phase; the default is 0. A wave starts when the one before is healthy.
func Wave[T client.Object](n int, obj T) T {
	return with(obj, wellknown.WaveAnnotation, strconv.Itoa(n))
}

// A Phase is the part of a pass in which a hook runs.
type Phase string

const (
	// PreSync hooks must succeed before any ordinary object is written.
	PreSync Phase = "PreSync"
	// Sync hooks run among the ordinary objects, in their wave.
	Sync Phase = "Sync"
	// PostSync hooks run once everything before them is healthy.
	PostSync Phase = "PostSync"
	// SyncFail hooks run once for each failure that trying again would not mend.
	SyncFail Phase = "SyncFail"
	// Skip marks an object that is neither written nor pruned, whatever other phases it has.
	Skip Phase = "Skip"

	// PreInstall is PreSync until the set's first complete pass, and never runs after that.
	PreInstall Phase = "PreInstall"
	// PostInstall is the same for PostSync.
	PostInstall Phase = "PostInstall"
	// PreUpgrade is PreSync after the install. It first runs when the hook differs from what it was then.
	PreUpgrade Phase = "PreUpgrade"
	// PostUpgrade is the same for PostSync.
	PostUpgrade Phase = "PostUpgrade"

	// PreDelete hooks run once, before a teardown. They need Options.DeleteHooks.
	PreDelete Phase = "PreDelete"
	// PostDelete hooks run once, after it.
	PostDelete Phase = "PostDelete"
)

// Installed reports whether the default set of owner has had its first complete pass.
func Installed(owner client.Object) bool { return record.Installed(owner) }

// Hook makes obj, usually a Job, run once in phase for each change of its content.
// A failed hook runs again when its content or key, or the owner's [RetryAnnotation], changes.
// Each call adds a phase, and the hook runs in each of them.
func Hook[T client.Object](phase Phase, obj T) T {
	return withMore(obj, wellknown.HookAnnotation, string(phase))
}

// HookKey makes a hook run once for each change of key, whatever happens to its content.
func HookKey[T client.Object](key string, obj T) T {
	return with(obj, wellknown.HookKeyAnnotation, key)
}

// The annotations that people set on an owner.
const (
	// RetryAnnotation runs its failed hooks again when it is set to any new value.
	RetryAnnotation = "reconciler-gen.dev/retry"
	// SkipDeleteHooksAnnotation, set to "true", lets it go without its PreDelete and PostDelete hooks.
	SkipDeleteHooksAnnotation = "reconciler-gen.dev/skip-delete-hooks"
	// PausedAnnotation, set to "true", stops every write to its sets until it is deleted.
	PausedAnnotation = "reconciler-gen.dev/paused"
)

// Paused reports whether owner has [PausedAnnotation], as the applier reads it. A handler
// asks so that it can hold back its own writes too.
func Paused(owner client.Object) bool {
	paused, _ := object.Switch(owner.GetAnnotations(), PausedAnnotation)
	return paused
}

// A DeletePolicy says when a hook's object is deleted.
type DeletePolicy string

const (
	// BeforeHookCreation deletes a run to make way for the next. It is the default.
	BeforeHookCreation DeletePolicy = "BeforeHookCreation"
	// HookSucceeded deletes a run once every hook of its phase has succeeded.
	HookSucceeded DeletePolicy = "HookSucceeded"
	// HookFailed deletes a run that has failed.
	HookFailed DeletePolicy = "HookFailed"
)

// HookDelete sets the delete policies of a hook.
func HookDelete[T client.Object](obj T, policies ...DeletePolicy) T {
	words := make([]string, len(policies))
	for i, policy := range policies {
		words[i] = string(policy)
	}
	return with(obj, wellknown.HookDeleteAnnotation, strings.Join(words, ","))
}

func with[T client.Object](obj T, key, value string) T {
	if !object.IsNil(obj) {
		object.SetPolicy(obj, key, value)
	}
	return obj
}

// withMore adds to a policy that is a list.
func withMore[T client.Object](obj T, key, list string) T {
	if object.IsNil(obj) {
		return obj
	}
	all := object.Words(object.ExplicitPolicy(obj, key))
	for _, word := range object.Words(list) {
		if !slices.Contains(all, word) {
			all = append(all, word)
		}
	}
	return with(obj, key, strings.Join(all, ","))
}
