package live

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

func (v *View) feed(in scope) *feed {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.session == nil {
		return nil
	}
	return v.session.feeds[in]
}

// watch starts a feed of the manager's objects in scope, if a Source runs and there is none.
func (v *View) watch(in scope) {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.session
	if s == nil || s.feeds[in] != nil {
		return
	}
	f := newFeed(in.resource, v.changed)
	s.feeds[in] = f

	ctx, cancel := context.WithCancel(s.ctx)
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
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selectorOf(v.Manager)
			list, err := v.client(in).List(ctx, options)
			check("list", err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selectorOf(v.Manager)
			events, err := v.client(in).Watch(ctx, options)
			check("watch", err)
			return events, err
		},
	}
	name := in.resource.GroupResource().String()
	reflector := cache.NewReflectorWithOptions(source, &unstructured.Unstructured{}, f, cache.ReflectorOptions{Name: name, TypeDescription: name})
	go func() {
		defer cancel()
		reflector.RunWithContext(ctx)
	}()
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
		if proof, ok := member.ProofOf(obj); ok {
			v.wake(Wake{Owner: proof.OwnerID(), Object: object.IDOf(obj), Cause: cause})
		}
	}
}
