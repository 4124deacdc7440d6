package decide

import "time"

// ReasonChangedSinceRead is the Reason of the Wait for an object that has changed since the handler read it.
const ReasonChangedSinceRead = "it has changed since it was read"

// LockToRead returns step, unless step would overwrite or delete a version of the object other than
// the version that the handler read. The desired set was made from what the handler read, so such a
// write could undo another writer's edit, or lose a value that the handler would have kept.
func LockToRead(o Object, step Step) Step {
	replacesContent := step.Kind == Update && step.Body != nil || step.Kind == Recreate || step.Kind == Delete
	switch {
	case !replacesContent || !o.WasRead || o.VersionRead == o.Live.GetResourceVersion():
		return step
	case !o.History.Refetched: // It may be the watch that is behind.
		return ask(Refetch)
	}
	return Step{Kind: Wait, Reason: ReasonChangedSinceRead, RetryAfter: time.Millisecond}
}
