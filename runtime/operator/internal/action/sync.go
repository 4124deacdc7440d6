package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// A Sync is an operator.External without its type parameter.
type Sync struct {
	Kind string
	// Want is nil only if the author's map was.
	Want   map[string]Resource
	Every  time.Duration
	Adopt  bool
	Delete func(ctx context.Context, name string) error
}

// A Resource is one wanted resource outside the cluster.
type Resource struct {
	// Fingerprint changes with what is wanted of the resource.
	Fingerprint uint64
	Check       func(context.Context) (exists, upToDate bool, err error)
	Put         func(context.Context) error
}

// parallelChecks bounds the checks of one Sync that are under way at once.
const parallelChecks = 8

// Of returns s as an Action. complete says that the author has given both Check and Put.
func (s Sync) Of(complete bool) Action {
	_, unnamed := s.Want[""]
	switch {
	case s.Every < 0:
		return Action{err: fmt.Errorf("the Sync of %q has a negative Every", s.Kind)}
	case s.Kind == "" || !complete:
		return Action{err: errors.New("operator.Sync needs a Kind, and the funcs Check and Put")}
	case unnamed:
		return Action{err: fmt.Errorf("the Sync of %q wants a resource with no name", s.Kind)}
	}
	s.Every = cmp.Or(s.Every, time.Minute)
	return Action{sync: &s}
}

func (s *Sync) String() string {
	return fmt.Sprintf("sync %s: %q", s.Kind, slices.Sorted(maps.Keys(s.Want)))
}

func (s *Sync) describe(name string) string { return fmt.Sprintf("%q (%s)", name, s.Kind) }

// A TakenError says that the name of a wanted resource is somebody else's.
type TakenError struct {
	resource string
	// holder is empty if no owner notes the resource.
	holder string
}

func (e *TakenError) Error() string {
	if e.holder == "" {
		return e.resource + " exists and is not ours: delete it, or choose another name"
	}
	return e.resource + " belongs to " + e.holder
}

// A finding is what is known of one wanted resource.
type finding struct {
	exists, upToDate bool
	// noted says that the owner notes the resource, and otherHolder names another owner that does.
	noted       bool
	otherHolder string
}

// A remedy is what a Sync does about a finding.
type remedy int

const (
	leaveAlone remedy = iota
	refuseName
	noteAndPut
	put
)

func (f finding) remedy(adopt bool) remedy {
	switch {
	case f.otherHolder != "", !f.noted && f.exists && !adopt:
		return refuseName
	case !f.noted && !f.exists:
		return noteAndPut
	case !f.exists || !f.upToDate:
		return put
	}
	return leaveAlone
}

// sync returns the first failure. A resource that fails does not hold up the others, but then nothing is deleted.
func (p *Procedure) sync(ctx context.Context, s *Sync) error {
	want := s.Want
	switch {
	case p.Notes() == nil:
		const field = "External map[string][]string `json:\"external,omitempty\"`"
		return terminal.Mark(fmt.Errorf("operator.Sync notes what it creates in the owner's status: "+
			"add %s to the status of %s, and generate again", field, p.Rights.Owner.Kind))
	case p.terminating():
		want = nil
	case want == nil && len(p.noted()[s.Kind]) > 0:
		return terminal.Mark(fmt.Errorf("the Sync of %q has a nil Want, which would delete everything: "+
			"give it an empty map if that is meant", s.Kind))
	}

	names := slices.Sorted(maps.Keys(want))
	findings, failures := p.checkAll(ctx, s, names)
	for i, name := range names {
		if failures[i] == nil {
			failures[i] = p.converge(ctx, s, name, findings[i])
		}
		if endsProcedure(failures[i]) {
			return failures[i]
		}
	}
	if err := cmp.Or(failures...); err != nil {
		return err
	}

	var failure error
	for _, name := range p.noted()[s.Kind] {
		if _, wanted := want[name]; wanted {
			continue
		}
		err := p.remove(ctx, s, name)
		if endsProcedure(err) {
			return err
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

func (p *Procedure) checkAll(ctx context.Context, s *Sync, names []string) ([]finding, []error) {
	findings, failures := make([]finding, len(names)), make([]error, len(names))
	var checks errgroup.Group
	checks.SetLimit(parallelChecks)
	for i, name := range names {
		checks.Go(func() error {
			resource := s.Want[name]
			key := fmt.Sprintf("check %s %x", s.describe(name), resource.Fingerprint)
			found, err := inputs.Poll(ctx, p.Inputs, key, s.Every, func(ctx context.Context) (f finding, err error) {
				f.exists, f.upToDate, err = resource.Check(ctx)
				return f, err
			})
			if err != nil {
				failures[i] = fmt.Errorf("check %s: %w", s.describe(name), err)
			}
			findings[i] = found
			return nil
		})
	}
	_ = checks.Wait() // Each resource has its own error.
	return findings, failures
}

func (p *Procedure) converge(ctx context.Context, s *Sync, name string, found finding) error {
	id := resourceID{s.Kind, name}
	found.noted, found.otherHolder = p.notes(id), p.Ledger.otherHolder(p.Owner, id)

	verb := "create "
	if found.exists {
		verb = "update "
	}
	step := Step{Label: labelOf(verb + s.describe(name)), call: &call{
		do: func(ctx context.Context, _ cluster.Cluster) error { return s.Want[name].Put(ctx) },
	}}
	switch found.remedy(s.Adopt) {
	case leaveAlone:
		return nil
	case refuseName:
		return &TakenError{resource: s.describe(name), holder: found.otherHolder}
	case noteAndPut:
		step.noted = &id
		step.note = func() (func(), error) { return p.addNote(id, s.describe(name)) }
		step.verify = func(ctx context.Context) error { return p.verifyNote(ctx, id) }
	}
	return p.take(ctx, step)
}

// remove deletes a resource that the owner notes and no longer wants, and then drops the note.
func (p *Procedure) remove(ctx context.Context, s *Sync, name string) error {
	id := resourceID{s.Kind, name}
	step := Step{Label: labelOf("delete " + s.describe(name)), call: &call{
		do: func(ctx context.Context, _ cluster.Cluster) error { return s.Delete(ctx, name) },
	}}
	if holder := p.Ledger.otherHolder(p.Owner, id); holder != "" {
		step = Step{Label: labelOf("leave " + s.describe(name) + " to " + holder)}
	} else if s.Delete == nil {
		step = Step{Label: labelOf("leave " + s.describe(name) + ", which is never deleted"), warns: true}
	}
	if err := p.take(ctx, step); err != nil {
		return err
	}
	p.dropNote(id)
	return nil
}
