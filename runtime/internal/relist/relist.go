// Package relist keeps a client-go reflector truthful when etcd is restored from a backup.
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
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// slack allows for a server that ends a watch a little before its time-out.
const slack = 5 * time.Second

// Consistent returns lw with two changes: every list reads the server's current state,
// and a watch is resumed only if it ran until its time-out. Otherwise the reflector lists again.
// listing, if it is not nil, is called before each list begins. The result serves one reflector.
func Consistent(lw *cache.ListWatch, listing func()) *cache.ListWatch {
	var (
		listed    bool      // no watch has followed the last list yet
		resumable time.Time // when the last watch was due to end
	)
	begin := func(options *metav1.ListOptions) {
		if options.ResourceVersion = ""; listing != nil {
			listing()
		}
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.Continue == "" {
				begin(&options)
			}
			listed = true
			return lw.ListWithContext(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			switch {
			case options.SendInitialEvents != nil: // A list in the form of a watch.
				begin(&options)
			case !listed && time.Now().Before(resumable):
				return nil, apierrors.NewResourceExpired("the watch was cut short")
			}
			listed, resumable = false, time.Now().Add(time.Duration(*cmp.Or(options.TimeoutSeconds, new(int64)))*time.Second-slack)
			return lw.WatchWithContext(ctx, options)
		},
	}
}
