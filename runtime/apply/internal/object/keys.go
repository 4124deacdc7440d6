package object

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
)

// RetryAnnotation runs an owner's failed hooks again whenever it changes.
const RetryAnnotation = Domain + "/retry"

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
	HookDeleteAnnotation = Domain + "/hook-delete"
)

// explicitAnnotation lists the policy that was set on an object by intent. It is
// never stored, so an owner cannot pass it on.
const explicitAnnotation = Domain + "/explicit"

// StoredPolicy is the policy that stays on a live object, because pruning reads it there.
var StoredPolicy = []string{KeepAnnotation, DisposableAnnotation, WaveAnnotation, HookAnnotation}

// Ours reports whether a label or annotation describes its object to an applier.
func Ours(key string) bool { return strings.HasPrefix(key, Domain+"/") }

// isRecord reports whether an annotation is an applier's record on an owner.
func isRecord(key string) bool { return strings.Contains(key, "."+Domain+"/") }
