package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

// finalizers knows the finalizers that a loop removes: its handler's, and its appliers'.
type finalizers struct {
	// current is the handler's, or "" if it has none.
	current  string
	previous []string

	mu sync.RWMutex
	// appliers is replaced and never changed, so that it can be used without the lock.
	appliers []pass.Applier
}

func newFinalizers(current string, options Options) *finalizers {
	f := &finalizers{current: current, previous: options.PreviousFinalizers}
	if d := options.Dependents; d != nil {
		f.Register(pass.Applier{Finalizers: []string{d.FinalizerName()}, Teardown: d.Teardown})
	}
	return f
}

// check finds a name that the server would refuse, or that stands for two things.
func (f *finalizers) check(hasFinalize bool) error {
	if !hasFinalize && f.current != "" {
		return fmt.Errorf("finalizer %q has no Finalize func", f.current)
	}
	names := f.previous
	if hasFinalize {
		names = append([]string{f.current}, names...)
	}
	var faults []error
	for i, name := range names {
		isPrevious := i > 0 || !hasFinalize
		if problem := f.problemWith(name, isPrevious); problem != "" {
			faults = append(faults, fmt.Errorf("finalizer name %q %s", name, problem))
		}
	}
	return errors.Join(faults...)
}

// problemWith says what is wrong with a finalizer's name, or returns "".
func (f *finalizers) problemWith(name string, isPrevious bool) string {
	switch {
	case len(content.IsLabelKey(name)) > 0:
		return `is invalid: use a domain, a slash and up to 63 characters, as in "example.com/cleanup"`
	case name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents:
		return "is the garbage collector's: choose another"
	case f.isAppliers(name):
		return "is taken by Options.Dependents: choose another"
	case isPrevious && name == f.current:
		return "is still in use: take it out of Options.PreviousFinalizers"
	}
	return ""
}

// Register implements pass.Registry. Options.Dependents is known before its Source
// registers, and keeps its Teardown, since it may be a wrapper that adds to the applier's.
func (f *finalizers) Register(d pass.Applier) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.appliers = slices.Clone(f.appliers)
	awaitsItsSource := len(f.appliers) > 0 && f.appliers[0].Forget == nil
	if awaitsItsSource && f.appliers[0].Finalizers[0] == d.Finalizers[0] {
		d.Teardown = f.appliers[0].Teardown
		f.appliers[0] = d
		return
	}
	f.appliers = append(f.appliers, d)
}

func (f *finalizers) registered() []pass.Applier {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.appliers
}

// isHandlers reports whether name is the handler's finalizer, or was.
func (f *finalizers) isHandlers(name string) bool { return name == f.current || f.isPrevious(name) }

func (f *finalizers) isPrevious(name string) bool { return slices.Contains(f.previous, name) }

func (f *finalizers) isAppliers(name string) bool {
	return slices.ContainsFunc(f.registered(), func(d pass.Applier) bool { return slices.Contains(d.Finalizers, name) })
}

func (f *finalizers) hasHandlers(obj client.Object) bool {
	return slices.ContainsFunc(obj.GetFinalizers(), f.isHandlers)
}

func (f *finalizers) hasAny(obj client.Object) bool {
	return f.hasHandlers(obj) || slices.ContainsFunc(obj.GetFinalizers(), f.isAppliers)
}

// anyLost reports whether an update removed one of the finalizers, as kubectl replace does.
func (f *finalizers) anyLost(before, after client.Object) bool {
	return slices.ContainsFunc(before.GetFinalizers(), func(name string) bool {
		return !slices.Contains(after.GetFinalizers(), name) && (f.isHandlers(name) || f.isAppliers(name))
	})
}

// recordLost reports whether an update removed the record of one of the appliers.
func (f *finalizers) recordLost(before, after client.Object) bool {
	was, is := before.GetAnnotations(), after.GetAnnotations()
	for key := range was {
		if _, kept := is[key]; !kept && f.isRecord(key) {
			return true
		}
	}
	return false
}

// isRecord reports whether an annotation is under the domain of an applier's finalizer.
func (f *finalizers) isRecord(annotation string) bool {
	domain, _, ok := strings.Cut(annotation, "/")
	hasDomain := func(applier pass.Applier) bool { return strings.HasPrefix(applier.Finalizers[0], domain+"/") }
	return ok && slices.ContainsFunc(f.registered(), hasDomain)
}

func oneOf(names []string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}
