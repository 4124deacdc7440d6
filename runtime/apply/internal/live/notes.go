package live

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

// Notes are what one pass leaves for the next pass of the same owner. A pass
// replaces their maps and slices, and never changes them.
type Notes struct {
	// Reconcile is the reconcile in which the set was last applied.
	Reconcile types.UID
	// Failure is the error last reported in an Event.
	Failure string

	// Outlines has what became of each object that the user gave, under the annotations in Inherited.
	Outlines  map[same.Sum]*object.Outline
	Inherited map[string]string

	// Owner is the server's last answer about the owner's metadata, which a cache may lag.
	Owner *Snapshot
	// Record is RecordText, parsed.
	Record     member.Record
	RecordText string
}
