package drift

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pack"
)

// A Baseline is the expected state of an object that was found up to date. The zero
// Baseline is for an object that has never been found so.
type Baseline struct {
	Desired *desired.Summary
	// mutations are the differences that an apply does not remove, such as a mutating webhook's.
	mutations []Drift
	// content is what is enforced, with its long strings hashed. It only serves to tell drift.
	content pack.Doc
}

func (b Baseline) expects(d Drift) bool {
	return slices.ContainsFunc(b.mutations, func(mutation Drift) bool {
		return mutation.Path == d.Path && reflect.DeepEqual(mutation.held, d.held)
	})
}

// ForSuccessor returns the baseline for another object that has taken the name of the baseline's object.
func (b Baseline) ForSuccessor() Baseline {
	b.mutations = nil
	return b
}

// Accept records the server's response to our write as the expected state, so that a
// webhook's changes are not seen as drift.
func (c *Checker) Accept(want *desired.Object, response *unstructured.Unstructured, last Baseline) (Baseline, error) {
	last.mutations = c.find(want, response)
	return c.Confirm(want, last)
}

// Confirm returns the baseline of an object that [Checker.Check] found up to date.
func (c *Checker) Confirm(want *desired.Object, last Baseline) (Baseline, error) {
	if last.Desired == want.Summary {
		return last, nil
	}
	data, err := want.JSON()
	if hasLongString(want.Enforced.Object) {
		data, err = json.Marshal(hashLongStrings(want.Enforced).Object)
	}
	if err != nil {
		return Baseline{}, err
	}
	content := c.packers.For(want.ID.GroupKind()).Pack(data)
	return Baseline{Desired: want.Summary, mutations: last.mutations, content: content}, nil
}

// Recheck is [Checker.Check] between passes, when only the baseline is at hand.
func (c *Checker) Recheck(last Baseline, owner types.UID, live *unstructured.Unstructured) (Verdict, error) {
	content := &unstructured.Unstructured{}
	if err := last.content.Into(content); err != nil {
		return Verdict{}, err
	}
	return c.Check(last.Desired.With(owner, content), hashLongStrings(live), last), nil
}

// longString is the length from which a string is a payload, such as a certificate or a
// file. Keeping those a second time would double the memory of a Secret.
const longString = 256

// hashLongStrings returns a copy of obj with each long string replaced by a string that compresses
// to next to nothing. Two objects that are both treated so differ where they did before.
func hashLongStrings(obj *unstructured.Unstructured) *unstructured.Unstructured {
	short := obj.DeepCopy()
	hashWithin(short.Object)
	return short
}

func hashWithin(value any) any {
	switch value := value.(type) {
	case string:
		if len(value) >= longString {
			// The padding keeps the result from equalling a string that is left as it is.
			return strings.Repeat("#", longString) + object.Hash(value)
		}
	case []any:
		for i, item := range value {
			value[i] = hashWithin(item)
		}
	case map[string]any:
		for key, child := range value {
			value[key] = hashWithin(child)
		}
	}
	return value
}

func hasLongString(value any) bool {
	switch value := value.(type) {
	case string:
		return len(value) >= longString
	case []any:
		return slices.ContainsFunc(value, hasLongString)
	case map[string]any:
		for _, child := range value {
			if hasLongString(child) {
				return true
			}
		}
	}
	return false
}
