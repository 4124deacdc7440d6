package primary

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/dryrun"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/tracked"
)

// An informer that is already running tells of its failures only through these
// handlers, which have no lock and so can be added to only as the program starts.
func init() {
	utilruntime.ErrorHandlers = append(utilruntime.ErrorHandlers, announceFailure) //nolint:reassign // It is there to be added to.
}

// listeners maps the channels of listFailures to the names of their Go types.
var listeners sync.Map

// listFailures returns a channel that is signalled, until ctx ends, when an informer of obj's
// Go type may have failed to decode a list. The informer may be that of another cluster.
func listFailures(ctx context.Context, obj client.Object) <-chan struct{} {
	failed := make(chan struct{}, 1)
	listeners.Store(failed, fmt.Sprintf("%T", obj))
	context.AfterFunc(ctx, func() { listeners.Delete(failed) })
	return failed
}

func announceFailure(_ context.Context, err error, _ string, keysAndValues ...any) {
	var status apierrors.APIStatus
	if _, unsent := errors.AsType[*url.Error](err); unsent || errors.As(err, &status) {
		return
	}
	listeners.Range(func(failed, goType any) bool {
		if slices.Contains(keysAndValues, goType) {
			select {
			case failed.(chan struct{}) <- struct{}{}:
			default:
			}
		}
		return true
	})
}

// hasBadObject asks the server whether some object does not fit the Go type. With no
// answer it says no: an informer that goes on failing brings the question up again.
func (s *Source[T]) hasBadObject(ctx context.Context) (found bool) {
	for _, namespace := range tracked.CachedNamespaces(s.Cluster.GetCache(), s.Kind) {
		pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(s.Kind)
			return list, s.Cluster.GetAPIReader().List(ctx, list, client.InNamespace(namespace), client.Limit(page.Limit), client.Continue(page.Continue))
		})
		_ = pages.EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
			err := decode(obj.(*unstructured.Unstructured).Object, s.NewObject())
			found = found || err != nil
			return err
		})
	}
	return found
}

// warn tells the log and the object's users why it is not reconciled.
func (s *Source[T]) warn(ctx context.Context, obj *unstructured.Unstructured, cause error) {
	log.FromContext(ctx).Error(cause, "The object does not fit its Go type, and is passed over until it is mended", "namespace", obj.GetNamespace(), "name", obj.GetName())
	if dry, err := dryrun.Enabled(ctx, s.Cluster.GetClient(), s.Kind); dry || err != nil {
		return
	}
	// The server refuses a note of more than 1,024 bytes.
	s.Cluster.GetEventRecorder("reconciler-gen").Eventf(obj, nil, corev1.EventTypeWarning, "DecodeFailed", "Decode",
		"It is neither reconciled nor finalized until this is mended: %.230s", cause.Error())
}
