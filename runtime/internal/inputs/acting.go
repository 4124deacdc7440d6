package inputs

import (
	"context"
	"maps"
	"slices"
)

// acting is the part of a pass that follows the applier, in which a controller asks for its actions.
type acting struct {
	// polled has the answers that were used in this part.
	polled map[string]*answer
}

// BeginActing starts that part. From now on a dependent that is being recreated is missing.
func (in *Inputs) BeginActing() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.acting = &acting{polled: map[string]*answer{}}
	for _, v := range in.views {
		if v.object != nil && v.object.isLastContent {
			v.current = false
		}
	}
}

func (in *Inputs) isActing() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.acting != nil
}

// DiscardOldAnswers discards the answers that were used for acting and come from an earlier
// pass, and reports whether there were any.
func (in *Inputs) DiscardOldAnswers() bool {
	return in.discardAnswers(func(a *answer) bool { return a.pass != in.number })
}

// DiscardAnswers discards all the answers that were used for acting, since a step has changed the world.
func (in *Inputs) DiscardAnswers() {
	in.discardAnswers(func(*answer) bool { return true })
}

func (in *Inputs) discardAnswers(matches func(*answer) bool) (found bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for key, a := range in.acting.polled {
		if matches(a) {
			in.answers.discard(a)
			delete(in.acting.polled, key)
			found = true
		}
	}
	return found
}

// AnswersOutlivedAnObject reports whether the pass has polled for acting, and an object that it read
// has since been deleted or replaced. A poll may then have been answered by that object's predecessor.
// Like a cache, it may lag.
func (in *Inputs) AnswersOutlivedAnObject(ctx context.Context) (bool, error) {
	in.mu.Lock()
	polled := len(in.acting.polled) > 0
	var read []*Object
	for v := range maps.Values(in.views) {
		if v.current && v.object != nil {
			read = append(read, v.object)
		}
	}
	in.mu.Unlock()
	if !polled {
		return false, nil
	}

	slices.SortFunc(read, byKey)
	for _, object := range read {
		if replaced, err := in.source.replaced(ctx, object); replaced || err != nil {
			return replaced, err
		}
	}
	return false, nil
}
