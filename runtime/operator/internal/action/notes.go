package action

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	k8swait "k8s.io/apimachinery/pkg/util/wait"
)

// A resourceID identifies a resource outside the cluster.
type resourceID struct{ kind, name string }

// noted returns the owner's notes. The caller must not change them.
func (p *Procedure) noted() map[string][]string {
	if notes := p.Notes(); notes != nil {
		return *notes
	}
	return nil
}

func (p *Procedure) notes(id resourceID) bool { return slices.Contains(p.noted()[id.kind], id.name) }

// addNote notes a resource in the owner's status, unless another owner has come first.
func (p *Procedure) addNote(id resourceID, description string) (undo func(), err error) {
	if holder := p.Ledger.reserve(p.Owner, id); holder != "" {
		return nil, &TakenError{resource: description, holder: holder}
	}
	names := append(slices.Clone(p.noted()[id.kind]), id.name)
	slices.Sort(names)
	p.setNotes(id.kind, names)
	// The name stays reserved until the owner's next pass, since a write that failed may have been stored.
	return func() { p.setNotes(id.kind, without(p.noted()[id.kind], id.name)) }, nil
}

// watchLagLimit is how long the watch is given to show a note. A watch that lags further holds nothing up.
const watchLagLimit = time.Second

var errNoteDropped = errors.New("the server dropped status.external, so nothing would remember to delete it: " +
	"apply the CustomResourceDefinition of this build")

// verifyNote checks the server's answer to the write of a note, and then the watch. For a moment after a
// definition has gained the field, an open watch still drops it, and later passes would lack the note.
func (p *Procedure) verifyNote(ctx context.Context, id resourceID) error {
	if !p.notes(id) {
		return errNoteDropped
	}
	var caughtUp, noted bool
	look := func(context.Context) (bool, error) {
		caughtUp, noted = p.Ledger.watchShows(p.Owner, id)
		return caughtUp, nil
	}
	_ = k8swait.PollUntilContextTimeout(ctx, 2*time.Millisecond, watchLagLimit, true, look) // A time-out is no failure.
	if caughtUp && !noted {
		return errNoteDropped
	}
	return nil
}

func (p *Procedure) dropNote(id resourceID) {
	p.setNotes(id.kind, without(p.noted()[id.kind], id.name))
	p.Ledger.keep(p.Owner, p.noted())
}

func (p *Procedure) setNotes(kind string, names []string) {
	notes := maps.Collect(maps.All(p.noted()))
	notes[kind] = names
	if len(names) == 0 {
		delete(notes, kind)
	}
	*p.Notes() = notes
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}
