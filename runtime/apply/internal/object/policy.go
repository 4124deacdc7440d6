package object

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

var (
	runPhases = []Phase{PreSync, Sync, PostSync, SyncFail}
	allPhases = slices.Concat(runPhases, []Phase{Skip, Test, PreDelete, PostDelete, PreRollback, PostRollback})
)

// Runs reports whether hooks of this phase are ever applied.
func (p Phase) Runs() bool { return slices.Contains(runPhases, p) }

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

// Skipped reports whether the object is neither written nor pruned.
func (p Policy) Skipped() bool { return p.Hook != "" && !p.Hook.Runs() }

// ParsePolicy reads policy from annotations. It reports every one that it cannot
// read, since a misspelt "keep" would otherwise lose data.
func ParsePolicy(annotations map[string]string) (Policy, error) {
	var policy Policy
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if err := policy.read(key, annotations[key]); err != nil {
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
	case MemberAnnotation, DigestAnnotation, AddedAnnotation, RetryAnnotation, explicitAnnotation:
	default:
		if Ours(strings.ToLower(key)) {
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

// SetPolicy sets a policy annotation on obj by intent, so that it holds even if
// the owner has the same one. It leaves the old map alone, which is often the owner's.
func SetPolicy(obj metav1.Object, key, value string) {
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	annotations[key] = value
	if explicit := Words(annotations[explicitAnnotation]); !slices.Contains(explicit, key) {
		annotations[explicitAnnotation] = strings.Join(append(explicit, key), ",")
	}
	obj.SetAnnotations(annotations)
}

// ExplicitPolicy returns the value of a policy annotation that [SetPolicy] set on obj.
func ExplicitPolicy(obj metav1.Object, key string) string {
	if annotations := obj.GetAnnotations(); slices.Contains(Words(annotations[explicitAnnotation]), key) {
		return annotations[key]
	}
	return ""
}

// Heritable returns the annotations of an owner that would be read as policy on
// an object that copied them. Keep is not among them: it always holds.
func Heritable(owner map[string]string) map[string]string {
	var heritable map[string]string
	for key, value := range owner {
		if Ours(strings.ToLower(key)) && key != KeepAnnotation {
			if heritable == nil {
				heritable = map[string]string{}
			}
			heritable[key] = value
		}
	}
	return heritable
}
