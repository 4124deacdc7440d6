package predicates

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

var (
	bookkeeping = same.Mask{"resourceVersion": nil, "managedFields": nil}

	// apiVersion and kind come and go with the decoder.
	withStatus    = &same.Test{Ignore: same.Mask{"apiVersion": nil, "kind": nil, "metadata": bookkeeping}}
	withoutStatus = &same.Test{Ignore: same.Mask{
		"apiVersion": nil, "kind": nil, "metadata": bookkeeping, "status": nil,
	}}
)

func (d Dependent) test() *same.Test {
	if d.WatchStatus {
		return withStatus
	}
	return withoutStatus
}

func (d Dependent) changed(before, after client.Object) bool {
	if !d.test().Equal(before, after) {
		return true
	}
	partial, metadataOnly := after.(*metav1.PartialObjectMetadata)
	return metadataOnly && before.GetResourceVersion() != partial.ResourceVersion &&
		(d.WatchStatus || partial.Generation == 0)
}
