package object

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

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

// explicitAnnotation vouches for the policy that a helper or Decode set. It is never stored.
const explicitAnnotation = Domain + "/explicit"

// bookkeeping is the annotations of ours that are not policy.
var bookkeeping = []string{MemberAnnotation, DigestAnnotation, AddedAnnotation, ReleasedAnnotation, CarryOverAnnotation, RetryAnnotation, explicitAnnotation}

// StoredPolicy is the policy that stays on a live object, because pruning reads it there.
var StoredPolicy = []string{KeepAnnotation, DisposableAnnotation, WaveAnnotation, HookAnnotation}

// Ours reports whether a label or annotation describes its object to an applier.
func Ours(key string) bool { return strings.HasPrefix(key, Domain+"/") }

// IsRecord reports whether an annotation is an applier's record on an owner.
func IsRecord(key string) bool { return strings.Contains(key, "."+Domain+"/") }

// Hash returns 128 bits of the SHA-256 of parts, in hex. Hashes are stored in clusters.
func Hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}
