// Package inventory keeps a set's record and finalizer on its owner, and has the server
// confirm that owner before anything is destroyed on its behalf.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/apiserver"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/conflict"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/versions"
)

// attempts bounds how often a write to an owner is tried again because the owner had changed.
const attempts = 4

// A Memory is what one pass leaves for the next.
type Memory struct {
	// record is text, parsed. It restores a record that was erased.
	record record.Record
	text   string
	// latest is the server's last answer about the owner, which the caller's cache may lag.
	latest *answer
	// contested is when another process last changed the record.
	contested time.Time
}

type answer struct {
	version, text string
	// held says that the owner had the finalizer and the orphan marker.
	held bool
	at   time.Time
}

// trustFor is how long an answer counts as newer than an owner with a lower resourceVersion.
// After that, a restore of etcd explains the difference better than a lagging cache.
const trustFor = time.Minute

// An Inventory is the record of one set during one pass. Only Confirm and Update are safe for concurrent use.
type Inventory struct {
	// Record is changed by the pass, and stored by Save.
	Record record.Record
	// Erased says that neither the owner nor this process had a record.
	Erased bool
	// Unconfirmed says that the set has been applied before, and that the server had not shown its owner to
	// this process when the pass began, as after a restart.
	Unconfirmed bool
	// Predecessors are the set under earlier names of its manager, while they still have a record.
	Predecessors []ownership.Set

	set        *ownership.Set
	server     *apiserver.Client
	dryRun     bool
	alwaysHold bool

	mu     sync.Mutex
	memory Memory
	// given is the caller's owner. known is the newest state of it that is at hand.
	given client.Object
	known metav1.Object
	// lagging says that memory has a newer answer than known, so only the server can say more.
	lagging bool
	// stored is the text of the record as the pass takes it to be on the server.
	stored string
	// fetched is when the request began that known came from, or zero.
	fetched time.Time
}

// Options says which inventory to open, and how.
type Options struct {
	Set      *ownership.Set
	Owner    client.Object
	Previous []ownership.Manager
	Server   *apiserver.Client
	// DryRun says to write nothing.
	DryRun bool
	// AlwaysHold says that the owner needs the finalizer, whatever its set is.
	AlwaysHold bool
}

// Open reads the record into inv. It sends no request.
func (inv *Inventory) Open(options Options, last Memory, now time.Time) error {
	*inv = Inventory{
		set: options.Set, server: options.Server, dryRun: options.DryRun, alwaysHold: options.AlwaysHold,
		memory: last, given: options.Owner, known: options.Owner,
	}
	inv.stored = inv.textOn(inv.given)
	latest := last.latest
	trusted := latest != nil && now.Sub(latest.at) < trustFor
	if trusted && versions.Older(inv.given.GetResourceVersion(), latest.version) {
		inv.lagging, inv.stored = true, latest.text
	}
	inv.Record = last.record.Clone()
	if inv.stored != "" && inv.stored != last.text {
		read, err := record.Parse(*inv.set, inv.stored)
		if err != nil {
			return err
		}
		for _, kind := range last.record.Kinds {
			read.AddKind(kind)
		}
		inv.Record = read
		if last.text != "" {
			inv.memory.contested = now
		}
	}
	if err := inv.includePredecessors(options.Previous); err != nil {
		return err
	}
	inv.Erased = len(inv.Record.Kinds) == 0
	inv.Unconfirmed = !inv.Erased && latest == nil
	return nil
}

func (inv *Inventory) includePredecessors(previous []ownership.Manager) error {
	for _, manager := range previous {
		old := ownership.NewSet(manager, inv.set.Name, inv.set.Owner)
		text := inv.given.GetAnnotations()[old.RecordKey()]
		if text == "" || old.Hash == inv.set.Hash {
			continue
		}
		read, err := record.Parse(old, text)
		if err != nil {
			return err
		}
		inv.Record.Include(read)
		inv.Predecessors = append(inv.Predecessors, old)
	}
	return nil
}

func (inv *Inventory) textOn(owner metav1.Object) string {
	return owner.GetAnnotations()[inv.set.RecordKey()]
}

// Memory returns what the next pass starts from.
func (inv *Inventory) Memory() Memory { return inv.memory }

// Contested reports whether another process has lately changed the record. Two builds of an
// operator that overlap would each remove what the other adds, so nothing is dropped from it then.
func (inv *Inventory) Contested(now time.Time) bool { return now.Sub(inv.memory.contested) < trustFor }

// SetQueued replaces the record's queued workloads by those with keys. It only adds to a contested record.
func (inv *Inventory) SetQueued(keys []string, now time.Time) {
	if !inv.Contested(now) {
		inv.Record.Queued = nil
	}
	inv.Record.AddQueued(keys...)
}

// AtRest reports whether the pass has sent nothing about its owner, and time alone will not change that.
func (inv *Inventory) AtRest(now time.Time) bool {
	return inv.fetched.IsZero() && !inv.lagging && !inv.Contested(now)
}

// Save stores the record, and the finalizer if hold is set, unless the owner has them already.
// It then removes the predecessors' records, so their members must have been taken over.
func (inv *Inventory) Save(ctx context.Context, hold bool) error {
	return inv.Update(ctx, hold, func(*record.Record) {})
}

// Update is Save after a change to the record.
func (inv *Inventory) Update(ctx context.Context, hold bool, change func(*record.Record)) (err error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	change(&inv.Record)
	if inv.dryRun {
		return nil
	}
	saved, text := inv.memory.record, inv.memory.text
	if !inv.Record.Equal(saved) {
		saved = inv.Record.Clone()
		if text, err = saved.Format(inv.set.Owner.UID); err != nil {
			return err
		}
	}
	// A predecessor with a finalizer had members that only teardown removes.
	holdsOwner := func(old ownership.Set) bool {
		return slices.Contains(inv.known.GetFinalizers(), old.Manager.Finalizer)
	}
	hold = hold || inv.alwaysHold || slices.ContainsFunc(inv.Predecessors, holdsOwner)
	if inv.given.GetDeletionTimestamp() != nil { // It takes no new finalizer, so those that it has must stay.
		hold, inv.Predecessors = false, nil
	}
	if !inv.lagging || text != inv.stored || hold && !inv.memory.latest.held {
		if err := inv.store(ctx, *inv.set, text, hold); err != nil {
			return err
		}
	}
	inv.memory.record, inv.memory.text = saved, text
	for _, old := range inv.Predecessors {
		if err := inv.store(ctx, old, "", false); err != nil {
			return err
		}
	}
	inv.Predecessors = nil
	return nil
}

// store gives the owner the record text of set and, if hold is set, its manager's finalizer.
func (inv *Inventory) store(ctx context.Context, set ownership.Set, text string, hold bool) error {
	try := func() error {
		if inv.lagging {
			return errUnknown
		}
		edit := record.Store(set, inv.known, text, hold)
		// managedFields are replaced whole, so a copy that a cache stripped of them will not do.
		stripped := inv.fetched.IsZero() && len(inv.known.GetManagedFields()) == 0
		if stripped && edit.Finalizers == nil && inv.memory.latest != nil && inv.memory.latest.held {
			edit.ManagedFields = nil
		}
		switch {
		case edit.Empty():
			return nil
		case stripped && (edit.ManagedFields != nil || edit.Finalizers != nil):
			return errUnknown
		}
		return inv.patch(ctx, edit)
	}
	isStale := func(err error) bool {
		return errors.Is(err, errUnknown) || apierrors.IsConflict(err) || discovery.IsGone(err)
	}
	return conflict.Retry(attempts+1, try, isStale, func() error { return inv.refresh(ctx) })
}

var errUnknown = errors.New("the owner has to be read first")

func (inv *Inventory) patch(ctx context.Context, edit ownership.Edit) error {
	owner, from, sent := inv.set.Owner, inv.known.GetResourceVersion(), time.Now()
	served, err := inv.server.Served(ctx, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
	if err != nil {
		return err
	}
	data, err := ownership.Patch{Metadata: edit}.LockedTo(from)
	if err != nil {
		return err
	}
	patched, err := inv.server.Metadata.Resource(served.GroupVersionResource).Namespace(owner.Namespace).
		Patch(ctx, owner.Name, types.MergePatchType, data,
			metav1.PatchOptions{FieldManager: inv.set.Manager.RecordManager()})
	if err != nil {
		return fmt.Errorf("record the set on its owner: %w", apiserver.Redact(served, "patch", err))
	}
	if loop := pass.From(ctx).Loop; loop != nil {
		loop.Wrote(pass.Write{UID: patched.UID, From: from, To: patched.ResourceVersion})
	}
	if from == inv.given.GetResourceVersion() {
		copyBack(inv.given, edit, patched.DeepCopy())
	}
	inv.remember(patched, sent)
	inv.known, inv.stored, inv.fetched = patched, inv.textOn(patched), sent
	return nil
}

// copyBack brings the caller's owner up to date with our write, and keeps their edits to it.
func copyBack(owner client.Object, edit ownership.Edit, patched *metav1.PartialObjectMetadata) {
	ownership.Edit{Annotations: edit.Annotations}.ApplyTo(owner)
	owner.SetFinalizers(patched.Finalizers)
	owner.SetResourceVersion(patched.ResourceVersion)
	owner.SetGeneration(patched.Generation) // A Deployment's generation counts its annotations too.
	if len(owner.GetManagedFields()) > 0 {
		owner.SetManagedFields(patched.ManagedFields)
	}
}

func (inv *Inventory) remember(owner metav1.Object, at time.Time) {
	m := inv.set.Manager
	text := inv.textOn(owner)
	inv.memory.latest = &answer{
		version: owner.GetResourceVersion(), text: text, at: at,
		held: slices.Contains(owner.GetFinalizers(), m.Finalizer) && m.OrphanMarker(owner) == ownership.CascadeDelete,
	}
}
