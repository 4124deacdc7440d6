package object

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// mostPolicyErrors is how many unreadable annotations of one object are worth naming.
const mostPolicyErrors = 10

// ParsePolicy reads policy from annotations. An annotation that it cannot read is an error,
// since a misspelt "keep" would otherwise lose data.
func ParsePolicy(annotations map[string]string) (Policy, error) {
	var policy Policy
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if err := policy.read(key, annotations[key]); err != nil && len(errs) < mostPolicyErrors {
			errs = append(errs, fmt.Errorf("annotation %s: %w", key, err))
		}
	}
	return policy.During(false), errors.Join(errs...)
}

// MarkedKeep reports whether live has a keep annotation that does not clearly say no.
func MarkedKeep(live *unstructured.Unstructured) bool {
	value := Annotation(live, wellknown.KeepAnnotation)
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
	case wellknown.KeepAnnotation:
		p.Keep, err = parseBool(value)
	case wellknown.DisposableAnnotation:
		p.Disposable, err = parseBool(value)
	case wellknown.AdoptAnnotation:
		p.Adopt, err = parseBool(value)
	case wellknown.CreateOnlyAnnotation:
		p.CreateOnly, err = parseBool(value)
	case wellknown.RecreateAnnotation:
		p.Recreate, err = parseBool(value)
	case wellknown.OptionalAnnotation:
		p.Optional, err = parseBool(value)
	case wellknown.IgnoreAnnotation:
		p.Ignore, err = parseEach(value, parseIgnored)
	case wellknown.WaveAnnotation:
		if p.Wave, err = strconv.Atoi(strings.TrimSpace(value)); err != nil {
			err = fmt.Errorf("the wave %q is not a whole number", value)
		}
	case wellknown.HookAnnotation:
		p.Phases, err = parseEach(value, ParsePhase)
		if err == nil && len(p.Phases) == 0 {
			_, err = ParsePhase(value)
		}
	case wellknown.HookStyleAnnotation:
		p.HookStyle, err = oneOf(value, "hook style", []string{wellknown.HelmStyle})
	case wellknown.FirstAnnotation:
		p.First, err = parseBool(value)
	case wellknown.IrreplaceableAnnotation:
		p.Irreplaceable, err = parseBool(value)
	case wellknown.PlaceholdersAnnotation:
		p.Placeholders, err = parseBool(value)
	case wellknown.ReloadAnnotation:
		p.Reload, err = parseBool(value)
	case wellknown.HookKeyAnnotation:
		p.HookKey = value
	case wellknown.HookDeleteAnnotation:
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
		word = strings.TrimSpace(word)
		if word != "" {
			words = append(words, word)
		}
	}
	return words
}

func parseIgnored(text string) (Path, error) {
	path, err := jsonpath.Parse(text)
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

// Switch reads an owner's annotation, whose key and value may be in any letter case. A
// value that is neither true nor false counts as true, and is also returned in an error.
func Switch(annotations map[string]string, key string) (on bool, err error) {
	for name, value := range annotations {
		if strings.EqualFold(name, key) {
			said, unclear := parseBool(value)
			on = on || said || unclear != nil
			if unclear != nil {
				err = fmt.Errorf("annotation %s is %q, which is neither true nor false, and counts as true",
					name, value)
			}
		}
	}
	return on, err
}
