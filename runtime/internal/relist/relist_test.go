package relist

import (
	"context"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

func TestOnlyAWatchThatRanItsTimeIsResumed(t *testing.T) {
	var sent []string
	lw := consistent(Source{
		List: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
			sent = append(sent, "list@"+options.ResourceVersion)
			return &metav1.List{}, nil
		},
		Watch: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
			sent = append(sent, "watch@"+options.ResourceVersion)
			return watch.NewEmptyWatch(), nil
		},
	})
	list := func(version string) {
		if _, err := lw.ListWithContext(t.Context(), metav1.ListOptions{ResourceVersion: version}); err != nil {
			t.Fatal(err)
		}
	}
	expired := func(version string, seconds int64) bool {
		_, err := lw.WatchWithContext(t.Context(), metav1.ListOptions{ResourceVersion: version, TimeoutSeconds: &seconds})
		return apierrors.IsResourceExpired(err)
	}

	list("1")
	got := []bool{expired("2", 1), expired("3", 600), expired("4", 600)}
	list("4")
	got = append(got, expired("5", 600), expired("6", 600))
	if want := []bool{false, false, true, false, true}; !slices.Equal(got, want) {
		t.Errorf("watches that were refused: got %v, want %v", got, want)
	}
	if want := []string{"list@", "watch@2", "watch@3", "list@", "watch@5"}; !slices.Equal(sent, want) {
		t.Errorf("sent %v, want %v", sent, want)
	}
}
