// Package relist runs a client-go reflector that stays truthful when etcd is restored from a backup.
//
// After a restore, resourceVersions start again from an earlier number. The server accepts
// a watch that resumes from the old, higher one, and stays silent until it has caught up
// with that. A restore restarts the API server, so it always cuts watches short.
package relist

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// slack allows for a server that ends a watch a little before its time-out.
const slack = 5 * time.Second

// backoff spaces the lists of a watch that keeps breaking. It begins as client-go's does, but that
// grows to a minute, in which no change would be seen. This one stops at 10 seconds.
var backoff = wait.Backoff{Duration: 800 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 4, Cap: 5 * time.Second}

// A Source is where a reflector gets its objects.
type Source struct {
	// Name shows in the log.
	Name string
	// List returns one page. The first is asked for with no Continue, and always reads the server's current state.
	List cache.ListWithContextFunc
	// Watch is called only after a finished list.
	Watch cache.WatchFuncWithContext
}

// Run keeps store filled with the objects of source, which have the type of item, until ctx ends.
func Run(ctx context.Context, source Source, item runtime.Object, store cache.ReflectorStore) {
	options := cache.ReflectorOptions{Name: source.Name, TypeDescription: source.Name, Backoff: new(backoff)}
	cache.NewReflectorWithOptions(paged{consistent(source)}, item, store, options).RunWithContext(ctx)
}

// paged has a reflector list in pages. A list that is streamed as a watch costs the server twice as much.
type paged struct{ *cache.ListWatch }

func (paged) IsWatchListSemanticsUnSupported() bool { return true }

// consistent resumes a watch only if it ran until its time-out. Otherwise the reflector lists again.
func consistent(source Source) *cache.ListWatch {
	var (
		listed    bool      // no watch has followed the last list yet
		resumable time.Time // when the last watch was due to end
	)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			listed, options.ResourceVersion = true, ""
			return source.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if !listed && time.Now().Before(resumable) {
				return nil, apierrors.NewResourceExpired("the watch was cut short")
			}
			timeout := time.Duration(*cmp.Or(options.TimeoutSeconds, new(int64))) * time.Second
			listed, resumable = false, time.Now().Add(timeout-slack)
			return source.Watch(ctx, options)
		},
	}
}
