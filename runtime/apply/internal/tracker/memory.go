package tracker

import (
	"maps"
	"unique"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/inventory"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

// A Memory is what this process knows about one set. Losing it costs time, and
// at most one write that changes nothing per object.
type Memory struct {
	Set ownership.Set
	Notes
	// Objects has each member as a pass, or a wake-up, last saw it.
	Objects map[object.ID]*Observed

	turn
}

// Notes are what one pass leaves for the next pass of the same owner.
type Notes struct {
	// Reconcile is the reconcile in which the set was last applied.
	Reconcile types.UID
	// Warning is the text of the last warning Event.
	Warning   string
	Memo      desired.Memo
	Inventory inventory.Memory
	// Idle is the last pass, if the next may repeat it.
	Idle *IdlePass
	// Listed says that a teardown has listed the members on the server, so the watches know them all.
	Listed bool
	// Inputs has the inputs of the workloads that reload, as they were last read.
	Inputs map[object.ID]Input
	// Forecasts has what the server said of the changes that wait for a place among the rollouts, or for their turn.
	Forecasts map[object.ID]Forecast
	// SizedClaims has the version of each StatefulSet whose claims were found to have their sizes. It is
	// only for passes outside a loop, where reading the claims again would take requests.
	SizedClaims map[object.ID]string
	// InRolloutQueue says that the set may be waiting for a place, or have one reserved.
	InRolloutQueue bool
}

// A Forecast is what dry runs have shown of the change of a workload, ConfigMap or Secret.
type Forecast struct {
	// Basis stands for the desired and live objects that the forecast was made from.
	Basis string
	// Unknown says that the change could not be tried to its end.
	Unknown      bool
	RestartsPods bool
	// Sum stands for the data that the object would have.
	Sum object.DataSum
}

// An IdlePass is one that found nothing to do. It never changes.
type IdlePass struct {
	// Given stands for its objects and its owner, and Held for the set's objects of Resources.
	Given, Held same.Sum
	// ReadBack stands for the set's Secrets that its handler read.
	ReadBack  same.Sum
	Resources []*discovery.Resource
	Reads     []Read
	Outcomes  []IdleOutcome
}

// A Read is an input of a pass: one object, or a list.
type Read struct {
	// ID has no name for a list.
	ID object.ID
	// Selector is nil unless the input is a list.
	Selector labels.Selector
	// Version has the resourceVersion of each object that the pass found.
	Version string
}

// An IdleOutcome is the outcome of one object in an idle pass, in two words of memory.
type IdleOutcome struct {
	ID    *object.ID
	State unique.Handle[IdleState]
}

// An IdleState is what an idle pass has to say of an object.
type IdleState struct {
	Action, Message string
	Health          health.State
	Hook            object.Phase
}

// An Input is one version of a ConfigMap or Secret.
type Input struct {
	UID     types.UID
	Version string
	Sum     object.DataSum
}

// An Observed is one state of a member. It never changes, so a plan can share it.
type Observed struct {
	Resource *discovery.Resource
	Last     *target.Snapshot
	Health   health.Report
	// Baseline is zero until an object of this name has been found up to date.
	Baseline drift.Baseline
	// UpToDate says that Last matches Baseline.
	UpToDate bool
	// Gone says that the object has been deleted, and ByUs that a pass did that.
	Gone, ByUs bool
	// Rivalry is nil until it has something to hold.
	Rivalry *Rivalry
}

// A Rivalry is what shows that another writer keeps undoing our work on an object.
type Rivalry struct {
	Backoff decide.Backoff
	// StartedRun is the ID of the hook's run that this process last started.
	StartedRun string
}

// Then returns the observation that follows o, which may be nil, when the object is seen as now.
func (o *Observed) Then(of *discovery.Resource, now *target.Snapshot, state health.Report) *Observed {
	next := &Observed{Resource: of, Last: now, Health: state, Baseline: o.BaselineFor(of, now.UID)}
	if o != nil {
		next.Rivalry = o.Rivalry
	}
	return next
}

// BaselineFor returns the baseline for the object with uid, read as the given resource. o may be nil.
func (o *Observed) BaselineFor(of *discovery.Resource, uid types.UID) drift.Baseline {
	switch {
	case o == nil || !o.Resource.Equal(of):
		return drift.Baseline{}
	case o.Last.UID != uid:
		return o.Baseline.ForSuccessor()
	}
	return o.Baseline
}

// Unchanged reports whether live was found to match want, and neither has changed since.
func (o *Observed) Unchanged(want *desired.Summary, live *target.Snapshot) bool {
	return o != nil && o.UpToDate && !o.Gone && o.Baseline.Desired.Base() == want && o.Last.Is(live)
}

// adaptTo forgets what does not hold for owner, which may have another UID or API version than in the last pass.
func (m *Memory) adaptTo(owner ownership.Owner) {
	if m.Set.Owner.UID != owner.UID {
		m.Notes = Notes{}
	}
	if m.Set.Owner.APIVersion != owner.APIVersion { // The desired objects name it in their owner references.
		m.Memo, m.Idle = desired.Memo{}, nil
	}
	m.Set.Owner.UID, m.Set.Owner.APIVersion = owner.UID, owner.APIVersion
}

// clone copies the maps that a pass changes in place. All else in a Memory is replaced whole.
func (m *Memory) clone() *Memory {
	copied := &Memory{Set: m.Set, Notes: m.Notes, Objects: maps.Clone(m.Objects)}
	copied.Inputs, copied.Forecasts = maps.Clone(m.Inputs), maps.Clone(m.Forecasts)
	copied.SizedClaims = maps.Clone(m.SizedClaims)
	return copied
}

func (m *Memory) empty() bool {
	for _, seen := range m.Objects {
		if !seen.Gone {
			return false
		}
	}
	return true
}
