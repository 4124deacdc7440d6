package inputs

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// An alarm says when an owner is to be woken, and for which input. The zero alarm is never.
type alarm struct {
	at           time.Time
	input, cause string
	// isPoll marks the wake-ups that come all the time, and are logged only at verbosity 1.
	isPoll bool
}

// Passed implements reconcile.Passed. A pass has one view of the clock too, which is when it first asked.
func (in *Inputs) Passed(t time.Time) bool {
	in.mu.Lock()
	if in.now.IsZero() {
		in.now = time.Now()
	}
	passed := !in.now.Before(t)
	in.mu.Unlock()
	if !passed {
		in.WakeAt(t, "the clock", "it is "+t.UTC().Format(time.RFC3339))
	}
	return passed
}

// WakeAt has a loop run another pass at t, unless some other pass comes first.
func (in *Inputs) WakeAt(t time.Time, input, cause string) {
	in.setAlarm(alarm{at: t, input: input, cause: cause})
}

func (in *Inputs) setAlarm(a alarm) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.alarm.at.IsZero() || a.at.Before(in.alarm.at) {
		in.alarm = a
	}
}

// setTimer replaces the owner's timer with one for the alarm of its latest pass.
func (w *Watcher) setTimer(owner client.ObjectKey, a alarm) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if timer := w.timers[owner]; timer != nil {
		timer.Stop()
		delete(w.timers, owner)
	}
	if a.at.IsZero() || w.life.Err() != nil {
		return
	}
	w.timers[owner] = time.AfterFunc(time.Until(a.at), func() {
		logger := log.FromContext(w.life)
		if a.isPoll {
			logger = logger.V(1)
		}
		LogWakeUp(log.IntoContext(w.life, logger), owner, a.input, a.cause)
		w.queue(owner)
	})
}

func (w *Watcher) stopTimers() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, timer := range w.timers {
		timer.Stop()
	}
	clear(w.timers)
}
