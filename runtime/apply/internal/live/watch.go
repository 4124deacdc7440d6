package live

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
)

func (v *View) feed(in scope) *feed {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.session == nil {
		return nil
	}
	return v.session.feeds[in]
}

// warmUp is how long passes wait for a new watch before each asks the server by
// itself. After a restart, that would be a list for every owner.
const warmUp = 2 * time.Second

// watch returns the feed of the manager's objects in scope, which it starts if need
// be, or nil if no Source runs.
func (v *View) watch(in scope) *feed {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.session
	if s == nil {
		return nil
	}
	if s.feeds[in] == nil {
		s.feeds[in] = newFeed(in.resource, v.changed)
		go v.follow(s, in, s.feeds[in])
	}
	return s.feeds[in]
}

// follow fills f until the session ends or its kind is gone.
func (v *View) follow(s *session, in scope, f *feed) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	defer f.warmed()
	defer time.AfterFunc(warmUp, f.warmed).Stop()

	// Any other error is the reflector's to retry; these two will not pass by themselves.
	check := func(verb string, err error) {
		switch {
		case apierrors.IsNotFound(err):
			cancel()
			v.kinds.forget(in.resource)
			v.drop(s, in, f)
			v.alarm(f, Deleted)
		case apierrors.IsForbidden(err):
			f.refuse(fmt.Errorf("%s %s: %w", verb, in.resource.GroupResource(), err))
			v.alarm(f, Unwatched) // Each time, since the first refusal comes before any object.
		case err == nil && verb == "watch":
			f.refuse(nil)
		}
	}
	wire := v.wire(in, selectorOf(v.Manager))
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := wire.list(ctx, options)
			check("list", err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := wire.watch(ctx, options)
			check("watch", err)
			return events, err
		},
	}
	name := in.resource.GroupResource().String()
	cache.NewReflectorWithOptions(source, &arrival{}, f, cache.ReflectorOptions{Name: name, TypeDescription: name}).RunWithContext(ctx)
}

func (v *View) drop(s *session, in scope, f *feed) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if s.feeds[in] == f {
		delete(s.feeds, in)
	}
}

// alarm wakes the owner of every object in a feed that has stopped telling the truth.
func (v *View) alarm(f *feed, cause Cause) {
	for _, obj := range f.all() {
		if proof, ok := member.ProofOf(obj.Open()); ok {
			v.wake(Wake{Owner: proof.OwnerID(), Object: obj.ID(f.resource), Cause: cause})
		}
	}
}
