package member

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// format is the version of everything that the applier stores in a cluster.
const format = 1

// A Record is what a set keeps on its owner, so that it survives a restart.
type Record struct {
	// Kinds are all the kinds in which the set may have members.
	Kinds []schema.GroupKind
	// Hooks holds the latest run of each hook, by the key of its object.
	Hooks map[string]Run
}

// A Run is one execution of a hook.
type Run struct {
	// Content is a hash of what makes the hook run again when it changes.
	Content string `json:"content"`
	// ID is the digest on the hook's object. It tells a retry from the run that failed.
	ID    string   `json:"id"`
	State RunState `json:"state"`
	// Reason says why the run failed.
	Reason string `json:"reason,omitempty"`
}

// A RunState says how far a run has come.
type RunState string

// The states of a run.
const (
	Started   RunState = "Started"
	Succeeded RunState = "Succeeded"
	Failed    RunState = "Failed"
)

type storedRecord struct {
	Format int      `json:"format"`
	Kinds  []string `json:"kinds"`
	// UID ties the runs to one owner, and not to a copy of its manifest.
	UID   types.UID      `json:"uid,omitempty"`
	Hooks map[string]Run `json:"hooks,omitempty"`
}

// RecordKey is the annotation that holds the set's record.
func (s Set) RecordKey() string {
	if s.Name == "" {
		return s.Manager.recordKey
	}
	return s.Manager.recordKey + "." + s.Name
}

// RecordedSets returns the names of the manager's sets that have a record on owner, sorted.
func (m Manager) RecordedSets(owner metav1.Object) []string {
	var names []string
	for _, key := range slices.Sorted(maps.Keys(owner.GetAnnotations())) {
		if rest, ok := strings.CutPrefix(key, m.recordKey); ok && (rest == "" || rest[0] == '.') {
			names = append(names, strings.TrimPrefix(rest, "."))
		}
	}
	return names
}

// ParseRecord reads the value of the set's record annotation, which may be empty.
func (s Set) ParseRecord(text string) (Record, error) {
	record := Record{Hooks: map[string]Run{}}
	if text == "" {
		return record, nil
	}
	var stored storedRecord
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return record, fmt.Errorf("annotation %s of %s cannot be read, so restore or remove it: %w", s.RecordKey(), s.Owner, err)
	}
	if stored.Format != format {
		return record, fmt.Errorf("annotation %s of %s has format %d, and this release reads format %d", s.RecordKey(), s.Owner, stored.Format, format)
	}
	for _, kind := range stored.Kinds {
		record.AddKind(schema.ParseGroupKind(kind))
	}
	if stored.UID == s.Owner.UID {
		maps.Copy(record.Hooks, stored.Hooks)
	}
	return record, nil
}

// FormatRecord returns the annotation's value, which is empty for an empty record.
func (s Set) FormatRecord(record Record) string {
	if len(record.Kinds)+len(record.Hooks) == 0 {
		return ""
	}
	stored := storedRecord{Format: format, Hooks: record.Hooks}
	if len(record.Hooks) > 0 {
		stored.UID = s.Owner.UID
	}
	for _, kind := range record.Kinds {
		stored.Kinds = append(stored.Kinds, kind.String())
	}
	slices.Sort(stored.Kinds)
	data, _ := json.Marshal(stored) // It cannot fail.
	return string(data)
}

// Clone returns a copy of r that shares nothing with it.
func (r *Record) Clone() Record {
	clone := Record{Kinds: slices.Clone(r.Kinds), Hooks: map[string]Run{}}
	maps.Copy(clone.Hooks, r.Hooks)
	return clone
}

// Equal reports whether r is other, or an unchanged clone of it.
func (r *Record) Equal(other Record) bool {
	return slices.Equal(r.Kinds, other.Kinds) && maps.Equal(r.Hooks, other.Hooks)
}

// AddKind records kind, if it is new.
func (r *Record) AddKind(kind schema.GroupKind) {
	if !slices.Contains(r.Kinds, kind) {
		r.Kinds = append(r.Kinds, kind)
	}
}

// Include adds the kinds of other, and its runs of hooks that r has none for.
func (r *Record) Include(other Record) {
	for _, kind := range other.Kinds {
		r.AddKind(kind)
	}
	for key, run := range other.Hooks {
		r.Hooks[key] = cmp.Or(r.Hooks[key], run)
	}
}

// Store returns the edit that gives owner the record text and, if hold is set, the
// finalizer and its witness. It takes those off with the manager's last record.
func (s Set) Store(owner metav1.Object, text string, hold bool) Edit {
	var edit Edit
	key, finalizer := s.RecordKey(), s.Manager.Finalizer
	if owner.GetAnnotations()[key] != text {
		edit.Annotations = map[string]*string{key: nil}
		if text != "" {
			edit.Annotations[key] = &text
		}
	}
	finalizers := owner.GetFinalizers()
	switch held := slices.Contains(finalizers, finalizer); {
	case hold:
		if !held {
			edit.Finalizers = new(append(slices.Clone(finalizers), finalizer))
		}
		// A cache that strips managedFields cannot show whether the witness is there.
		if _, intact := s.Manager.witness(owner); !held || !intact && len(owner.GetManagedFields()) > 0 {
			edit.ManagedFields = new(s.witnessed(owner.GetManagedFields()))
		}
	case held && text == "" && !slices.ContainsFunc(s.Manager.RecordedSets(owner), func(name string) bool { return name != s.Name }):
		edit.Finalizers = new(slices.DeleteFunc(slices.Clone(finalizers), func(f string) bool { return f == finalizer }))
		if present, _ := s.Manager.witness(owner); present {
			edit.ManagedFields = new(slices.DeleteFunc(slices.Clone(owner.GetManagedFields()), s.Manager.isWitness))
		}
	}
	return edit
}
