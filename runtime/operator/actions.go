package operator

import (
	"context"
	"hash/maphash"
	"time"

	"k8s.io/utils/dump"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/action"
)

// An Action is something that a controller does beyond applying objects, or waits for. A renderer's
// optional method WebsiteActions, for the kind Website, returns them. They run in order, until one fails
// or is a [Wait]. The method String says what an Action does, for unit tests. The zero Action does nothing.
type Action = action.Action

// Do returns the action of calling do, with a deadline of a minute. what describes it for people, as
// "promote db-1", and tells it from the owner's other steps.
//
// It runs at least once, so it must be safe to repeat. Another pass follows, in which the function polls
// anew. So return it only while what you observe shows that it is needed.
func Do(what string, do func(context.Context, cluster.Cluster) error) Action {
	return action.Do(what, do)
}

// Patch returns the action of changing an object that is not one of the owner's dependents. read comes from
// the reader, and edit gets a copy of it at once. Its kind must be in `patches` in codegen.yaml.
//
// If the object has changed since it was read, it is left alone and the function is asked again.
// An edit that changes nothing gives the zero Action.
func Patch[T client.Object](read T, edit func(T)) Action { return action.Patch(read, edit) }

// Delete returns the action of deleting an object that came from the reader. Its kind must be in `deletes` in
// codegen.yaml. It is locked as [Patch] is. An object that is terminating gives the zero Action.
func Delete(read client.Object) Action { return action.Delete(read) }

// Wait ends the actions, and makes Ready false with the reason and message. The function is asked
// again when something that it has read or polled changes.
func Wait(reason, message string) Action { return action.Wait(reason, message) }

// External describes an owner's resources of one sort in a system outside Kubernetes.
type External[T any] struct {
	// Kind names the sort of resource and the system that holds it, as "user of shop/orders". It is
	// stored in the owner's status, so resources that were noted under another Kind are no longer followed.
	Kind string
	// Want has the resources by name. Names show in status, Events and logs. An empty map deletes all
	// the resources. A nil map is more often a bug, and so is an error once any resource is noted.
	Want map[string]T
	// Every is how often to check. The default is a minute.
	Every time.Duration
	// Adopt says to also update a resource that exists and that no owner notes. It is never deleted.
	Adopt bool
	// Check must change nothing. It is called concurrently, with a deadline of 10 seconds.
	Check func(ctx context.Context, name string, want T) (exists, upToDate bool, err error)
	// Put creates or updates a resource. It must be safe to repeat.
	Put func(ctx context.Context, name string, want T) error
	// Delete must succeed for a resource that does not exist. Leave it nil for resources that hold data:
	// those are then left, with an Event.
	Delete func(ctx context.Context, name string) error
}

// fingerprintSeed keeps the fingerprints in the log from being tested against guesses.
var fingerprintSeed = maphash.MakeSeed()

// Sync returns the action of keeping resources outside Kubernetes as they are wanted, and of deleting
// them with their owner. The owner's status needs the field External, a map[string][]string.
//
// A name is noted there before its resource is created, and only what is noted is ever deleted. A resource that
// exists and is not noted, or that another owner notes, gives Ready the reason NameTaken. A Sync that fails does
// not stop the Syncs that directly follow it.
func Sync[T any](external External[T]) Action {
	s := action.Sync{Kind: external.Kind, Every: external.Every, Adopt: external.Adopt, Delete: external.Delete}
	if external.Want != nil {
		s.Want = make(map[string]action.Resource, len(external.Want))
	}
	for name, want := range external.Want {
		s.Want[name] = action.Resource{
			Fingerprint: maphash.String(fingerprintSeed, dump.ForHash(want)),
			Check:       func(ctx context.Context) (bool, bool, error) { return external.Check(ctx, name, want) },
			Put:         func(ctx context.Context) error { return external.Put(ctx, name, want) },
		}
	}
	return s.Of(external.Check != nil && external.Put != nil)
}
