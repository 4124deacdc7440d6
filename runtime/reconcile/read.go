package reconcile

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

// ErrOutsidePass is what [Read] and [List] return if their context does not come from a loop.
var ErrOutsidePass = errors.New("reconcile.Read needs the context that a loop gave to its handler")

// Read gets an object into obj, and makes it an input of the object being
// reconciled: that is woken when the input appears, changes or goes, until a pass
// no longer reads it. ctx must come from a loop's call to a handler. obj may be
// typed, or unstructured with its kind set.
//
// A key without a namespace is in the namespace of the object being reconciled. If there is
// no such object, the error names it and satisfies apierrors.IsNotFound; there is no
// need to retry. Like a cache, Read may lag a change for a moment. If the kind is not
// served, the error satisfies meta.IsNoMatchError, and its arrival wakes the object too: at once,
// given the rights to list and watch CustomResourceDefinitions, and otherwise within a minute.
//
// A pass has one view of each object: a second Read gives what the first did, unless an applier
// has written the object since. An applier's write to it is locked to the version that was read.
//
// The kind is watched in the namespaces of the manager's cache, as names, labels and
// versions only. Content is fetched once for each version and kept only while some
// object reads it. So an idle pass sends no request, and the data of Secrets that
// nobody reads is not kept. It needs the rights to get, list and watch the kind.
func Read(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	in := pass.From(ctx).Inputs
	if in == nil {
		return ErrOutsidePass
	}
	return in.Get(ctx, key, obj)
}

// AllNamespaces has [List] find objects in every namespace of the manager's cache.
var AllNamespaces client.ListOption = inputs.AllNamespaces{}

// List gets the objects that match label selectors into list, sorted by namespace and name, and makes
// the result an input as [Read] does. An object that enters the result, changes in it or leaves it wakes
// the object being reconciled, and no other object does.
//
// Without [AllNamespaces], or client.InNamespace with a name, the list is of the namespace of the object being
// reconciled. An object must match all the selectors. Field selectors and limits are errors. So is a list
// that cannot be made: it never passes for an empty list.
func List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	in := pass.From(ctx).Inputs
	if in == nil {
		return ErrOutsidePass
	}
	return in.List(ctx, list, opts...)
}
