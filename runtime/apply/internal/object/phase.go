package object

import (
	"slices"
	"strings"
)

// A Phase says when a hook runs.
type Phase string

// The parts of a pass, and of a teardown.
const (
	PreSync    Phase = "PreSync"
	Sync       Phase = "Sync"
	PostSync   Phase = "PostSync"
	SyncFail   Phase = "SyncFail"
	PreDelete  Phase = "PreDelete"
	PostDelete Phase = "PostDelete"
)

// These are PreSync and PostSync, but only while a set is being installed, or only afterwards.
const (
	PreInstall  Phase = "PreInstall"
	PostInstall Phase = "PostInstall"
	PreUpgrade  Phase = "PreUpgrade"
	PostUpgrade Phase = "PostUpgrade"
)

// Skip overrides every other phase. The rest are other tools', and never run.
const (
	Skip         Phase = "Skip"
	Test         Phase = "Test"
	PreRollback  Phase = "PreRollback"
	PostRollback Phase = "PostRollback"
)

// RunPhases are the parts of a pass and then of a teardown, in order.
var RunPhases = [...]Phase{PreSync, Sync, PostSync, SyncFail, PreDelete, PostDelete}

var allPhases = append(RunPhases[:],
	PreInstall, PostInstall, PreUpgrade, PostUpgrade, Skip, Test, PreRollback, PostRollback)

// halves has the two phases that make up each of PreSync and PostSync.
var halves = map[Phase]struct{ install, upgrade Phase }{
	PreSync:  {PreInstall, PreUpgrade},
	PostSync: {PostInstall, PostUpgrade},
}

// Runs reports whether p is one of [RunPhases].
func (p Phase) Runs() bool { return slices.Contains(RunPhases[:], p) }

// Deletes reports whether p is part of a teardown.
func (p Phase) Deletes() bool { return p == PreDelete || p == PostDelete }

// ParsePhase reads a phase in any letter case.
func ParsePhase(text string) (Phase, error) { return oneOf(text, "phase", allPhases) }

// Phases are all the phases that a hook was given.
type Phases []Phase

// In reports whether the hook runs in one of [RunPhases]: at an install, and at an upgrade.
func (p Phases) In(phase Phase) (install, upgrade bool) {
	if slices.Contains(p, phase) {
		return true, true
	}
	parts, split := halves[phase]
	return split && slices.Contains(p, parts.install), split && slices.Contains(p, parts.upgrade)
}

// Running returns the [RunPhases] in which the hook runs: in a teardown if deleting is set, and otherwise in a pass.
func (p Phases) Running(deleting bool) (running Phases) {
	if slices.Contains(p, Skip) {
		return nil
	}
	for _, phase := range RunPhases {
		if install, upgrade := p.In(phase); phase.Deletes() == deleting && (install || upgrade) {
			running = append(running, phase)
		}
	}
	return running
}

// Overlap reports whether a hook with p and a hook with other would ever be due in the same phase.
func (p Phases) Overlap(other Phases) bool {
	return slices.ContainsFunc(RunPhases[:], func(phase Phase) bool {
		install, upgrade := p.In(phase)
		otherInstall, otherUpgrade := other.In(phase)
		return install && otherInstall || upgrade && otherUpgrade
	})
}

// Narrow returns the half of phase in which the hook runs, or phase itself if the hook runs in all of it.
func (p Phases) Narrow(phase Phase) Phase {
	install, upgrade := p.In(phase)
	switch {
	case install && !upgrade:
		return halves[phase].install
	case upgrade && !install:
		return halves[phase].upgrade
	}
	return phase
}

// Conditional reports whether the hook tells an install from an upgrade.
func (p Phases) Conditional() bool {
	for phase := range halves {
		if install, upgrade := p.In(phase); install != upgrade {
			return true
		}
	}
	return false
}

// String returns the shortest annotation value that means p.
func (p Phases) String() string {
	if slices.Contains(p, Skip) {
		return string(Skip)
	}
	var words []string
	for _, phase := range allPhases {
		install, upgrade := p.In(phase)
		covered := slices.ContainsFunc(words, func(word string) bool {
			return halves[Phase(word)].install == phase || halves[Phase(word)].upgrade == phase
		})
		if install && upgrade && !covered {
			words = append(words, string(phase))
		}
	}
	return strings.Join(words, ",")
}
