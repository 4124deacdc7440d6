package action

import (
	"errors"
	"maps"
	"slices"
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

// verifyNote checks the server's answer to the write of a note.
func (p *Procedure) verifyNote(id resourceID) error {
	if p.notes(id) {
		return nil
	}
	return errors.New("the server dropped status.external, so nothing would remember to delete it: " +
		"apply the CustomResourceDefinition of this build")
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
