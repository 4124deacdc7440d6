// Package reconcile is the loop behind every generated reconciler. It fetches an
// object, keeps its finalizer, calls the handler and stores the status that the
// handler set.
//
// What a pass does depends on the state of the object:
//
//   - Live: it stores the handler's finalizer, if there is one, and reconciles.
//     A changed status is written, also after an error.
//   - Terminating: it never reconciles. It finalizes, tears down the object's
//     [Dependents], and lets go.
//   - Gone: it calls the deletion handler, once the API server has confirmed that
//     the object did not merely leave a filtered cache.
//
// The loop's own writes do not wake it, and it never hands out an object older
// than its last write.
//
// Programs use [Options], [Result], [RetryAfter] and the inputs: [Read], [List], [Passed]
// and [Poll]. [Loop], [Bind] and [OrNoop] are there for generated code.
package reconcile

// SupportsGeneratedCodeV1 is referred to by generated code, so that code and
// runtime of different generations fail to compile together.
const SupportsGeneratedCodeV1 = true
