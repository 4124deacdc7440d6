package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/staleness"
)

// These say that the caller's owner is not the one that the server has. A newer pass follows each.
var (
	// ErrDeleted is for an owner that is terminating or gone.
	ErrDeleted = errors.New("the owner is being deleted, so nothing is applied")
	// ErrAbsent is for one that has no record, so it may never have been here.
	ErrAbsent = errors.New("the owner is not in the applier's cluster: " +
		"it has been deleted, or was read from another cluster")
	// ErrReplaced is for one whose name another now has, and with it the set.
	ErrReplaced = errors.New("another object has the owner's name: " +
		"the owner has been deleted, or was read from another cluster")

	errRecordChanged = errors.New("the owner's record has changed since the owner was read")
	errOutdated      = errors.New("the owner has changed since it was read, " +
		"so nothing is deleted or started on its behalf")
)

// IsOutdated reports whether err says only that the owner has changed or gone since the caller read it.
func IsOutdated(err error) bool {
	outdated := []error{ErrDeleted, ErrReplaced, errRecordChanged, errOutdated}
	return slices.ContainsFunc(outdated, func(target error) bool { return errors.Is(err, target) })
}

// IsGone reports whether err says that the owner no longer exists.
func IsGone(err error) bool { return errors.Is(err, ErrAbsent) || errors.Is(err, errGone) }

var errGone = fmt.Errorf("%w", ErrDeleted)

// Confirm returns nil if the server has shown, at some time after since, that the owner is
// alive and is as the caller read it.
//
// The desired set was worked out from the caller's owner. If that is outdated, another
// process may have applied a newer set, whose objects this pass would take for leftovers.
func (inv *Inventory) Confirm(ctx context.Context, since time.Time) error {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if !inv.fetched.After(since) {
		if err := inv.refresh(ctx); err != nil {
			return err
		}
	}
	if staleness.Outdated(inv.given, inv.known) {
		return errOutdated
	}
	return nil
}

// refresh reads the owner. It must have the record that the pass began with, and be alive
// unless the caller knows that it is terminating.
func (inv *Inventory) refresh(ctx context.Context) error {
	sent := time.Now()
	owner, err := inv.server.FetchMetadata(ctx, inv.set.Owner.ID)
	switch {
	case err != nil:
		return err
	case owner == nil && inv.stored == "" && inv.memory.text == "":
		return ErrAbsent
	case owner == nil:
		return errGone
	case owner.UID != inv.set.Owner.UID:
		return ErrReplaced
	case owner.DeletionTimestamp != nil && inv.given.GetDeletionTimestamp() == nil:
		return ErrDeleted
	}
	inv.remember(owner, sent)
	text := inv.textOn(owner)
	if text != "" && text != inv.stored {
		return errRecordChanged
	}
	inv.known, inv.stored, inv.lagging, inv.fetched = owner, text, false, sent
	return nil
}

// Cascade reads from the server how the terminating owner was deleted, which shows only in
// its managedFields. present is false after an error, and if the owner is no longer there.
func (inv *Inventory) Cascade(
	ctx context.Context, previous []ownership.Manager,
) (cascade ownership.Cascade, present bool, err error) {
	switch err := inv.refresh(ctx); {
	case IsGone(err) || errors.Is(err, ErrReplaced):
		return 0, false, nil
	case err != nil:
		return 0, false, err
	}
	return ownership.CascadeOf(inv.known, append([]ownership.Manager{inv.set.Manager}, previous...)...), true, nil
}

// MissedPreDelete reports whether the owner's PreDelete hooks were skipped. They belong to its default set, and come
// before the teardown of every set.
func (inv *Inventory) MissedPreDelete() bool {
	if inv.set.Name == "" {
		return inv.Record.DeleteHooks == record.Missed
	}
	unnamed := ownership.NewSet(inv.set.Manager, "", inv.set.Owner)
	// The default set's own pass reports a record that cannot be read.
	stored, _ := record.Parse(unnamed, inv.known.GetAnnotations()[unnamed.RecordKey()])
	return stored.DeleteHooks == record.Missed
}
