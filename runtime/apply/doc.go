// Package apply makes a cluster hold a set of objects on behalf of an owner.
//
// A reconciler says which objects should exist:
//
//	result, err := applier.Apply(ctx, site, content(site), deployment(site), service(site))
//	meta.SetStatusCondition(&site.Status.Conditions, result.Condition())
//
// The [Applier] creates what is missing, repairs what has drifted and prunes what
// has left the set. While nothing changes it sends no request. It never takes an
// object that is somebody else's, and never deletes one that it cannot prove to be
// its own, or that holds data.
//
// Give the applier to the owner's loop as reconcile.Options.Dependents. Its
// objects are then watched, wake their owner, and go when the owner goes.
//
// Policy for one object is an annotation, set by helpers such as [Keep], [Ignore],
// [Wave] and [Hook]. [Decode] reads manifests, and [Applier.Plan] says what a pass would do.
package apply
