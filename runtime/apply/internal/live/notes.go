package live

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// Notes are what one pass leaves for the next pass of the same owner. A pass
// replaces their maps and slices, and never changes them.
type Notes struct {
	// Reconcile is the reconcile in which the set was last applied.
	Reconcile types.UID
	// Failure is the error last reported in an Event.
	Failure string

	// Inputs are the last desired objects, normalised under the annotations in Inherited.
	Inputs    map[object.ID]*Input
	Inherited map[string]string

	// Owner is the server's last answer about the owner, which a cache may lag.
	Owner *metav1.PartialObjectMetadata
	// Record is RecordText, parsed.
	Record     member.Record
	RecordText string
}

// An Input is a copy of an object as the user gave it, and what was derived from that.
type Input struct {
	ID      object.ID // as given, so perhaps without its namespace
	Given   runtime.Object
	Content *unstructured.Unstructured
	Policy  object.Policy
	Desired *object.Desired
}
