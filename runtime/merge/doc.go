// Package merge knows, kind by kind, which fields of an object belong to the
// cluster or to other writers.
//
// [ForUpdate] is for code that calls Update itself: it carries those fields from
// the stored object into the object about to be sent. The applier reads the same
// table through [ForApply] and [For], and takes from it only what server-side
// apply gets wrong.
package merge
