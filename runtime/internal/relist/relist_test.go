package relist_test

import (
	"context"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/relist"
)

func TestOnlyAWatchThatRanItsTimeIsResumed(t *testing.T) {
	var sent []string
	lists := 0
	lw := relist.Consistent(&cache.ListWatch{
		ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			sent = append(sent, "list@"+options.ResourceVersion)
			return &metav1.List{}, nil
		},
		WatchFuncWithContext: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
			sent = append(sent, "watch@"+options.ResourceVersion)
			return watch.NewEmptyWatch(), nil
		},
	}, func() { lists++ })
	expired := func(version string, seconds int64, initial *bool) bool {
		_, err := lw.WatchWithContext(t.Context(), metav1.ListOptions{ResourceVersion: version, TimeoutSeconds: &seconds, SendInitialEvents: initial})
		return apierrors.IsResourceExpired(err)
	}

	if _, err := lw.ListWithContext(t.Context(), metav1.ListOptions{ResourceVersion: "1"}); err != nil {
		t.Fatal(err)
	}
	got := []bool{expired("2", 1, nil), expired("3", 600, nil), expired("4", 600, nil), expired("5", 600, new(true)), expired("6", 600, nil)}
	if want := []bool{false, false, true, false, true}; !slices.Equal(got, want) {
		t.Errorf("watches that were refused: got %v, want %v", got, want)
	}
	if want := []string{"list@", "watch@2", "watch@3", "watch@"}; !slices.Equal(sent, want) || lists != 2 {
		t.Errorf("sent %v in %d lists, want %v in 2", sent, lists, want)
	}
}
