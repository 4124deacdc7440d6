package object

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Phase is the part of a pass in which a hook runs.
type Phase string

// The phases.
const (
	PreSync  Phase = "PreSync"
	Sync     Phase = "Sync"
	PostSync Phase = "PostSync"
	SyncFail Phase = "SyncFail"
	Skip     Phase = "Skip"
)

// Phases that other tools have and we lack. Their hooks are never applied.
const (
	Test         Phase = "Test"
	PreDelete    Phase = "PreDelete"
	PostDelete   Phase = "PostDelete"
	PreRollback  Phase = "PreRollback"
	PostRollback Phase = "PostRollback"
)

// RunPhases are the phases whose hooks are applied, in the order of a pass.
var RunPhases = []Phase{PreSync, Sync, PostSync, SyncFail}

var allPhases = slices.Concat(RunPhases, []Phase{Skip, Test, PreDelete, PostDelete, PreRollback, PostRollback})

// Runs reports whether hooks of this phase are ever applied.
func (p Phase) Runs() bool { return slices.Contains(RunPhases, p) }

// ParsePhase reads a phase in any letter case.
func ParsePhase(text string) (Phase, error) { return oneOf(text, "phase", allPhases) }

// A DeletePolicy says when a hook's object is deleted.
type DeletePolicy string

// The delete policies.
const (
	BeforeHookCreation DeletePolicy = "BeforeHookCreation"
	HookSucceeded      DeletePolicy = "HookSucceeded"
	HookFailed         DeletePolicy = "HookFailed"
)

// Policy is what an object's annotations ask of the applier.
type Policy struct {
	Keep, Disposable, Adopt, CreateOnly, Recreate, Optional bool

	Ignore     []Path
	Wave       int
	Hook       Phase // empty for an ordinary object
	HookKey    string
	HookDelete []DeletePolicy
}

var noPolicy Policy

// Shared returns p at an address that most objects share, since they have no policy.
func (p Policy) Shared() *Policy {
	if reflect.ValueOf(p).IsZero() {
		return &noPolicy
	}
	return new(p)
}

// Ignores reports whether the field at path is left to others.
func (p Policy) Ignores(path Path) bool {
	return slices.ContainsFunc(p.Ignore, func(other Path) bool { return slices.Equal(other, path) })
}

// Skipped reports whether the object is neither written nor pruned.
func (p Policy) Skipped() bool { return p.Hook != "" && !p.Hook.Runs() }

// mostPolicyErrors is how many unreadable annotations of one object are worth naming.
const mostPolicyErrors = 10

// ParsePolicy reads policy from annotations. One that it cannot read is an error,
// since a misspelt "keep" would otherwise lose data.
func ParsePolicy(annotations map[string]string) (Policy, error) {
	var policy Policy
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if err := policy.read(key, annotations[key]); err != nil && len(errs) < mostPolicyErrors {
			errs = append(errs, fmt.Errorf("annotation %s: %w", key, err))
		}
	}
	return policy, errors.Join(errs...)
}

// MarkedKeep reports whether live has a keep annotation that does not clearly say no.
func MarkedKeep(live *unstructured.Unstructured) bool {
	value := Annotation(live, KeepAnnotation)
	if value == "" {
		return false
	}
	keep, err := parseBool(value)
	return keep || err != nil
}

// CheckPolicy returns nil if value is one that the annotation key can have.
func CheckPolicy(key, value string) error { return new(Policy).read(key, value) }

func (p *Policy) read(key, value string) (err error) {
	switch key {
	case KeepAnnotation:
		p.Keep, err = parseBool(value)
	case DisposableAnnotation:
		p.Disposable, err = parseBool(value)
	case AdoptAnnotation:
		p.Adopt, err = parseBool(value)
	case CreateOnlyAnnotation:
		p.CreateOnly, err = parseBool(value)
	case RecreateAnnotation:
		p.Recreate, err = parseBool(value)
	case OptionalAnnotation:
		p.Optional, err = parseBool(value)
	case IgnoreAnnotation:
		p.Ignore, err = parseEach(value, parseIgnored)
	case WaveAnnotation:
		if p.Wave, err = strconv.Atoi(strings.TrimSpace(value)); err != nil {
			err = fmt.Errorf("the wave %q is not a whole number", value)
		}
	case HookAnnotation:
		p.Hook, err = ParsePhase(value)
	case HookKeyAnnotation:
		p.HookKey = value
	case HookDeleteAnnotation:
		p.HookDelete, err = parseEach(value, func(word string) (DeletePolicy, error) {
			return oneOf(word, "delete policy", []DeletePolicy{BeforeHookCreation, HookSucceeded, HookFailed})
		})
	default:
		if Ours(strings.ToLower(key)) && !slices.Contains(bookkeeping, key) {
			err = errors.New("there is no such policy")
		}
	}
	return err
}

func parseBool(value string) (bool, error) {
	word, err := oneOf(value, "value", []string{"true", "false"})
	return word == "true", err
}

func oneOf[T ~string](value, what string, choices []T) (T, error) {
	for _, choice := range choices {
		if strings.EqualFold(string(choice), strings.TrimSpace(value)) {
			return choice, nil
		}
	}
	return "", fmt.Errorf("unknown %s %q: use one of %v", what, value, choices)
}

func parseEach[T any](list string, parse func(string) (T, error)) ([]T, error) {
	var all []T
	for _, word := range Words(list) {
		one, err := parse(word)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}

// Words splits a comma-separated annotation value.
func Words(list string) []string {
	var words []string
	for word := range strings.SplitSeq(list, ",") {
		if word = strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words
}

func parseIgnored(text string) (Path, error) {
	path, err := ParsePath(text)
	if err != nil {
		return nil, err
	}
	switch path[0].Field {
	case "apiVersion", "kind":
		return nil, fmt.Errorf("%s cannot be ignored", text)
	case "metadata":
		if len(path) != 3 || path[1].Field != "labels" && path[1].Field != "annotations" || Ours(path[2].Field) {
			return nil, fmt.Errorf("%s cannot be ignored: in metadata, name one of your labels or annotations", text)
		}
	}
	return path, nil
}

// OutlivesSet reports whether obj, under policy, must stay when it leaves its set.
func OutlivesSet(obj *unstructured.Unstructured, policy Policy) bool {
	return policy.Keep || !policy.Disposable && holdsData(obj)
}

func holdsData(obj *unstructured.Unstructured) bool {
	switch obj.GroupVersionKind().GroupKind() {
	case Namespace, CRD, Claim, schema.GroupKind{Kind: "PersistentVolume"}:
		return true
	case StatefulSet:
		return Map(obj.Object, "spec", "persistentVolumeClaimRetentionPolicy")["whenDeleted"] == "Delete"
	}
	return false
}

// LivePolicy reads the policy that is stored on a live object. What cannot be read counts as Keep.
func LivePolicy(live *unstructured.Unstructured) Policy {
	policy, err := ParsePolicy(live.GetAnnotations())
	policy.Keep = policy.Keep || err != nil
	return policy
}
