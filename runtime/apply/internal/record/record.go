// Package record is what a set keeps in an annotation of its owner, so that it survives a restart.
package record

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// format is the version of everything that the applier stores in a cluster.
const format = 1

// A Record is the state of one set that its members cannot show.
type Record struct {
	// Kinds are all the kinds in which the set may have members.
	Kinds []schema.GroupKind
	// Runs holds the latest run of each hook, and of each Job that the cluster cleans up, by the key of its object.
	Runs map[string]Run
	// Recreations holds what must carry over for each object that is being recreated, by its key.
	Recreations map[string]CarryOver
	// Queued holds the sorted keys of the workloads whose restarts wait for a place among the paced rollouts.
	Queued []string
	Progress
}

// Progress is how far a set has come in its life. Each field is stored only for a set that needs it.
type Progress struct {
	// Install is for a set whose hooks tell an install from an upgrade.
	Install Stage `json:"install,omitempty"`
	// DeleteHooks is for a set that has some.
	DeleteHooks Stage `json:"deleteHooks,omitempty"`
	// LeavesData says that the set has had both irreplaceable Secrets and data that outlives it. It stays set, since
	// the data may be there long after the object that made it has left the set.
	LeavesData bool `json:"leavesData,omitempty"`
	// InputKey is random. It is for an owner that is a Secret, and keys the sum that its workloads store of its data.
	InputKey string `json:"inputKey,omitempty"`
	// Generation is the owner's generation when the set was last written whole. It is for paced rollouts.
	Generation int64 `json:"generation,omitempty"`
	// SpecSum is a checksum of the owner's spec at that generation. It tells an autoscaler's write from an edit.
	SpecSum int64 `json:"specSum,omitempty,string"`
}

// A Stage says whether something is still to be done.
type Stage string

// The stages.
const (
	Due  Stage = "Due"
	Done Stage = "Done"
	// Missed is for delete hooks that were skipped before the PreDelete hooks had succeeded.
	Missed Stage = "Missed"
)

// RunKey returns the key of a run in the record. A hook's first phase has the key of its object.
func RunKey(id object.ID, phase object.Phase, first bool) string {
	if first && !phase.Deletes() {
		return id.Key()
	}
	return string(phase) + ":" + id.Key()
}

// ObjectOf is the inverse of [RunKey].
func ObjectOf(runKey string) object.ID {
	id, _ := object.ParseKey(runKey)
	id.Group = id.Group[strings.Index(id.Group, ":")+1:]
	return id
}

// A Run is one execution of a hook.
type Run struct {
	// Content is a hash of what makes the hook run again when it changes.
	Content string `json:"content"`
	// ID is the digest on the hook's object. It tells a retry from the run that failed.
	ID string `json:"id"`
	// Inputs stands for the data of the set's ConfigMaps that the hook reads, if it reads any.
	Inputs string `json:"inputs,omitempty"`
	// State is empty for a run that has yet to start, which is never recorded.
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
	// Skipped is for an upgrade hook as it was at the install. It runs when it differs from that.
	Skipped RunState = "Skipped"
)

// Finished reports whether the run has a result.
func (r Run) Finished() bool { return r.State != "" && r.State != Started }

// A CarryOver is what a recreated object keeps from the one that it replaces.
type CarryOver struct {
	// Labels and Annotations are other writers'.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Fields are the values of unset replicas and of ignored fields, by path.
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
	// Pods selects a StatefulSet's pods, which have no owner until its successor adopts them.
	Pods *metav1.LabelSelector `json:"pods,omitempty"`
	// Restarts keeps a StatefulSet's successor from restarting those pods, or from missing that it must.
	Restarts Restarts `json:"restarts,omitzero"`
	// WasRead says that the handler reads the object, and so gets its last content until its successor exists.
	WasRead bool `json:"wasRead,omitempty"`
}

// Restarts is what decides when the pods of a workload restart.
type Restarts struct {
	// Template is the hash of the pod template. Records of earlier releases lack it.
	Template string `json:"template,omitempty"`
	// Inputs and Reloaded are the annotations of a workload that reloads.
	Inputs   string `json:"inputs,omitempty"`
	Reloaded string `json:"reloaded,omitempty"`
	// RestartedAt is the annotation of kubectl rollout restart.
	RestartedAt string `json:"restartedAt,omitempty"`
}

// Empty reports whether there is nothing to carry over.
func (c CarryOver) Empty() bool {
	return len(c.Labels)+len(c.Annotations)+len(c.Fields) == 0 && c.Pods == nil && !c.WasRead
}

type stored struct {
	Format int      `json:"format"`
	Kinds  []string `json:"kinds"`
	// UID ties all but the kinds to one owner, and not to a copy of its manifest.
	UID         types.UID            `json:"uid,omitempty"`
	Runs        map[string]Run       `json:"hooks,omitempty"`
	Recreations map[string]CarryOver `json:"recreating,omitempty"`
	Queued      []string             `json:"queued,omitempty"`
	Progress
}

// Parse reads the value of the set's record annotation, which may be empty.
func Parse(set ownership.Set, text string) (Record, error) {
	var r Record
	if text == "" {
		return r, nil
	}
	var s stored
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return r, fmt.Errorf("annotation %s of %s cannot be read, so restore or remove it: %w",
			set.RecordKey(), set.Owner, err)
	}
	if s.Format != format {
		return r, fmt.Errorf("annotation %s of %s has format %d, and this release reads format %d",
			set.RecordKey(), set.Owner, s.Format, format)
	}
	for _, kind := range s.Kinds {
		r.AddKind(schema.ParseGroupKind(kind))
	}
	if s.UID == set.Owner.UID {
		r.Runs, r.Recreations, r.Queued, r.Progress = s.Runs, s.Recreations, s.Queued, s.Progress
	}
	return r, nil
}

// Format returns the annotation's value, which is empty for an empty record.
func (r *Record) Format(owner types.UID) (string, error) {
	s := stored{Format: format, Runs: r.Runs, Recreations: r.Recreations, Queued: r.Queued, Progress: r.Progress}
	if len(r.Runs)+len(r.Recreations)+len(r.Queued) > 0 || r.Progress != (Progress{}) {
		s.UID = owner
	} else if len(r.Kinds) == 0 {
		return "", nil
	}
	for _, kind := range r.Kinds {
		s.Kinds = append(s.Kinds, kind.String())
	}
	slices.Sort(s.Kinds)
	data, err := json.Marshal(s)
	return string(data), err
}

// Clone returns a copy of r that can be changed without changing r.
func (r *Record) Clone() Record {
	return Record{
		Kinds: slices.Clone(r.Kinds), Runs: maps.Clone(r.Runs), Recreations: maps.Clone(r.Recreations),
		Queued: slices.Clone(r.Queued), Progress: r.Progress,
	}
}

// Equal reports whether r is other, or an unchanged clone of it.
func (r *Record) Equal(other Record) bool {
	return r.Progress == other.Progress && slices.Equal(r.Kinds, other.Kinds) && maps.Equal(r.Runs, other.Runs) &&
		slices.Equal(r.Queued, other.Queued) &&
		maps.EqualFunc(r.Recreations, other.Recreations, func(a, b CarryOver) bool { return reflect.DeepEqual(a, b) })
}

// HoldsPods reports whether a recreation has left pods with no owner, which only teardown would remove.
func (r *Record) HoldsPods() bool {
	for _, carry := range r.Recreations {
		if carry.Pods != nil {
			return true
		}
	}
	return false
}

// AddKind records kind, if it is new.
func (r *Record) AddKind(kind schema.GroupKind) {
	if !slices.Contains(r.Kinds, kind) {
		r.Kinds = append(r.Kinds, kind)
	}
}

// AddQueued records that the restarts of the workloads with keys wait for a place.
func (r *Record) AddQueued(keys ...string) {
	all := slices.Concat(r.Queued, keys)
	slices.Sort(all)
	r.Queued = slices.Compact(all)
}

// SetRun records the latest run of the object with key.
func (r *Record) SetRun(key string, run Run) { r.Runs = with(r.Runs, key, run) }

// SetRecreation records what must carry over to the object with key, or that nothing must.
func (r *Record) SetRecreation(key string, carry CarryOver) {
	delete(r.Recreations, key)
	if !carry.Empty() {
		r.Recreations = with(r.Recreations, key, carry)
	}
}

func with[V any](entries map[string]V, key string, value V) map[string]V {
	if entries == nil {
		entries = map[string]V{}
	}
	entries[key] = value
	return entries
}

// Include adds the kinds and queued workloads of other, and its runs and recreations of objects that r has none for.
func (r *Record) Include(other Record) {
	r.Progress = cmp.Or(r.Progress, other.Progress)
	r.AddQueued(other.Queued...)
	for _, kind := range other.Kinds {
		r.AddKind(kind)
	}
	for key, run := range other.Runs {
		r.SetRun(key, cmp.Or(r.Runs[key], run))
	}
	for key, carry := range other.Recreations {
		if _, ok := r.Recreations[key]; !ok {
			r.SetRecreation(key, carry)
		}
	}
}

// Installed reports whether a default set of owner has a record, and is not being installed.
func Installed(owner metav1.Object) bool {
	for key, text := range owner.GetAnnotations() {
		var s stored
		if strings.HasSuffix(key, "."+wellknown.Domain+"/set") && json.Unmarshal([]byte(text), &s) == nil {
			if s.Install != Due && (s.UID == "" || s.UID == owner.GetUID()) {
				return true
			}
		}
	}
	return false
}
