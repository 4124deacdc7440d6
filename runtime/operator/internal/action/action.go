// Package action holds what a controller does beyond applying objects, and carries it out.
//
// An author's function returns Actions. A [Procedure] turns them into steps, in order, and gives
// each step to a [Runner] or, for a plan, only notes it. Nothing is remembered of how far a procedure
// has come: the function works that out from what it observes, which is why it survives a crash.
package action

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// An Action is one thing that a controller is to do, or to wait for. The zero Action is nothing.
type Action struct {
	// At most one of these is set.
	call   *call
	change *change
	wait   *wait
	sync   *Sync
	// err is a mistake in the constructor's arguments.
	err error
}

// String says what the action does.
func (a Action) String() string {
	switch {
	case a.err != nil:
		return "invalid: " + a.err.Error()
	case a.call != nil:
		return a.call.what
	case a.change != nil:
		return a.change.String()
	case a.wait != nil:
		return "wait: " + a.wait.reason + ": " + a.wait.message
	case a.sync != nil:
		return a.sync.String()
	}
	return "nothing"
}

// A call is a step that the author's own function carries out.
type call struct {
	what string
	do   func(context.Context, cluster.Cluster) error
}

// callLimit is how long a call may take.
const callLimit = time.Minute

// Do implements operator.Do.
func Do(what string, do func(context.Context, cluster.Cluster) error) Action {
	if what == "" || do == nil {
		return Action{err: errors.New("operator.Do needs a description and a func")}
	}
	return Action{call: &call{what: what, do: do}}
}

type wait struct{ reason, message string }

// Wait implements operator.Wait.
func Wait(reason, message string) Action {
	condition := metav1.Condition{
		Type: "Ready", Status: metav1.ConditionFalse, LastTransitionTime: metav1.Unix(1, 0), Reason: reason,
	}
	if len(validation.ValidateCondition(condition, field.NewPath(""))) > 0 {
		return Action{err: fmt.Errorf("the reason %q of operator.Wait must be one word, such as NoReplicas", reason)}
	}
	return Action{wait: &wait{reason: reason, message: message}}
}
