package inputs

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
// has since been deleted or replaced. The answer may then describe an object that is no more.
func (in *Inputs) AnswersOutlivedAnObject(ctx context.Context) (bool, error) {
	in.mu.Lock()
	polled := len(in.acting.polled) > 0
	var read []*Object
	for _, v := range in.views {
		if v.current && v.object != nil {
			read = append(read, v.object)
		}
	}
	in.mu.Unlock()
	if !polled {
		return false, nil
	}
	return in.source.anyReplaced(ctx, read)
}

// mostPodsConfirmed is how many pods a pass may have read, and still have the server confirm each before a step.
const mostPodsConfirmed = 32

// anyReplaced asks the server about each object that the watch shows in another version. Pods are
// what polls talk to, so it asks about them whatever the watch shows, unless they are many.
func (s *watchedSource) anyReplaced(ctx context.Context, read []*Object) (bool, error) {
	isPod := func(object *Object) bool { return object.Kind.GroupKind() == schema.GroupKind{Kind: "Pod"} }
	pods := 0
	for _, object := range read {
		if isPod(object) {
			pods++
		}
	}
	replaced := make([]bool, len(read))
	var requests errgroup.Group
	requests.SetLimit(mostGets)
	for i, object := range read {
		requests.Go(func() (err error) {
			trustWatch := !isPod(object) || pods > mostPodsConfirmed
			replaced[i], err = s.replaced(ctx, object, trustWatch)
			return err
		})
	}
	err := requests.Wait()
	return slices.Contains(replaced, true), err
}

func (s *watchedSource) replaced(ctx context.Context, read *Object, trustWatch bool) (bool, error) {
	kind, err := s.kind(ctx, read.Kind)
	if err != nil {
		return false, err
	}
	if trustWatch {
		watch, err := s.watcher.watchFor(ctx, kind, read.Key.Namespace)
		if err != nil || watch.State(read.Key).Version == read.Version {
			return false, err
		}
	}
	now, err := s.watcher.client.get(ctx, kind.resource, read.Key)
	if err != nil || now != nil && now.UID == read.UID {
		return false, err
	}
	s.invalidate(read.Kind.GroupKind(), read.Key)
	return true, nil
}
