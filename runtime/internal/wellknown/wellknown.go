// Package wellknown names the labels, annotations and reasons that the runtime reads and writes.
// They are stored in clusters, so none may change.
package wellknown

import "strings"

// Domain prefixes every label, annotation and finalizer that the applier stores.
const Domain = "reconciler-gen.dev"

// Bookkeeping, which the applier writes.
const (
	ManagerLabel     = Domain + "/manager"
	SetLabel         = Domain + "/set"
	MemberAnnotation = Domain + "/member"
	DigestAnnotation = Domain + "/digest"
	// AddedAnnotation lists the entries that we added to a shared list.
	AddedAnnotation = Domain + "/added"
	// ReleasedAnnotation holds the proof of membership that a released object had.
	ReleasedAnnotation = Domain + "/released"
	// CarryOverAnnotation marks an object that holds what carries over to another, and names that.
	CarryOverAnnotation = Domain + "/carry-over"
	// InputsAnnotation is on a workload that reloads, and is a keyed hash of the data that its pods read.
	InputsAnnotation = Domain + "/inputs"
	// ReloadedAnnotation is on its pod template, once that data has changed.
	ReloadedAnnotation = Domain + "/reloaded"
	// NeededByAnnotation says why a dependent has no owner reference. Its prefix is not Domain itself, where the first
	// releases take any unknown annotation for a misspelt keep.
	NeededByAnnotation = "teardown." + Domain + "/needed-by"
	// RolloutLabel is on a workload while its owner has a place among the paced rollouts.
	// Its value stands for the owner.
	RolloutLabel = Domain + "/rollout"
	// RolloutCauseLabel is beside RolloutLabel unless the place is for a new build. Its value stands for an input.
	RolloutCauseLabel = Domain + "/rollout-cause"
)

// Annotations of an owner, which users write.
const (
	// RetryAnnotation runs failed hooks again whenever it changes.
	RetryAnnotation           = Domain + "/retry"
	PausedAnnotation          = Domain + "/paused"
	SkipDeleteHooksAnnotation = Domain + "/skip-delete-hooks"
	// RotateAnnotation makes a chart's generated values anew, once for each of its values.
	RotateAnnotation = Domain + "/rotate"
)

// HelmStyle is the one value of [HookStyleAnnotation].
const HelmStyle = "helm"

// Policy, which users write.
const (
	KeepAnnotation       = Domain + "/keep"
	DisposableAnnotation = Domain + "/disposable"
	AdoptAnnotation      = Domain + "/adopt"
	CreateOnlyAnnotation = Domain + "/create-only"
	RecreateAnnotation   = Domain + "/recreate"
	OptionalAnnotation   = Domain + "/optional"
	IgnoreAnnotation     = Domain + "/ignore"
	WaveAnnotation       = Domain + "/wave"
	HookAnnotation       = Domain + "/hook"
	HookKeyAnnotation    = Domain + "/hook-key"
	HookStyleAnnotation  = Domain + "/hook-style"
	FirstAnnotation      = Domain + "/first"
	ReloadAnnotation     = Domain + "/reload"
	HookDeleteAnnotation = Domain + "/hook-delete"
	// PlaceholdersAnnotation, set to "true", leaves the empty values of a ConfigMap or Secret to whoever fills them.
	PlaceholdersAnnotation = Domain + "/placeholders"
	// IrreplaceableAnnotation, set to "true", marks a Secret whose values exist nowhere else.
	IrreplaceableAnnotation = Domain + "/irreplaceable"
)

// ExplicitAnnotation vouches for the policy that a helper or Decode set. It is never stored.
const ExplicitAnnotation = Domain + "/explicit"

// IsRecord reports whether an annotation is an applier's record on an owner.
func IsRecord(key string) bool { return strings.Contains(key, "."+Domain+"/") }
