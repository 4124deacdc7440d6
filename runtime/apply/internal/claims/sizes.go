package claims

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
)

// ToResize returns the claims whose request is to become the size of their template.
func ToResize(all []*Claim) []*Claim {
	return slices.DeleteFunc(slices.Clone(all), func(c *Claim) bool { return !c.NeedsResize() })
}

// NeedsResize reports whether the request is to become the size of the template.
// It is false for a claim that is not bound, since the server lets nobody change its request.
// A request is lowered only if it is ours: another writer may be expanding the claim on purpose.
func (c *Claim) NeedsResize() bool {
	if !c.isBound() || c.holds(c.Wanted) {
		return false
	}
	return c.Grows() || c.asksTooMuch()
}

// Grows reports whether the template asks for more than the claim does.
func (c *Claim) Grows() bool { return c.request().Cmp(c.Wanted) < 0 }

// asksTooMuch reports whether the claim still waits for a larger size that the applier asked for earlier.
func (c *Claim) asksTooMuch() bool {
	return c.ResizedByUs && c.request().Cmp(c.Wanted) > 0 && !c.holds(*c.request())
}

// Patch returns the write that gives the claim the size of its template.
func (c *Claim) Patch(manager string) ownership.Patch {
	resources := map[string]any{"requests": map[string]any{"storage": c.Wanted.String()}}
	return ownership.Patch{Spec: map[string]any{"resources": resources}, Manager: manager}
}

// Refused explains the server's refusal of the claim's patch. The refusal is not in the chain of errors:
// it need not be permanent, since a storage class or a quota may change.
func (c *Claim) Refused(refusal error) error {
	if c.Grows() {
		return fmt.Errorf("its claim %s cannot be expanded: %s", c.Name, refusal.Error())
	}
	return fmt.Errorf("its claim %s cannot go back from %s to %s, which takes Kubernetes 1.32 or later: %s",
		c.Name, c.request(), &c.Wanted, refusal.Error())
}

// CheckSmaller returns an error if a template of next asks for less than it does in old, and the claims cannot follow.
func CheckSmaller(old, next *appsv1.StatefulSet, all []*Claim) error {
	newSizes := map[string]resource.Quantity{}
	for _, template := range next.Spec.VolumeClaimTemplates {
		newSizes[template.Name] = sizeOf(template)
	}
	for _, template := range old.Spec.VolumeClaimTemplates {
		oldSize := sizeOf(template)
		if oldSize.Cmp(newSizes[template.Name]) <= 0 {
			continue
		}
		affected := slices.DeleteFunc(slices.Clone(all), func(c *Claim) bool { return c.Template != template.Name })
		if err := checkCorrection(old, oldSize, affected); err != nil {
			return fmt.Errorf("the claims of its template %q cannot shrink: %w", template.Name, err)
		}
	}
	return nil
}

// checkCorrection accepts a smaller size if the old size has not been delivered: some claim has not
// reached it, or the controller has seen the StatefulSet and made no claim.
func checkCorrection(old *appsv1.StatefulSet, oldSize resource.Quantity, affected []*Claim) error {
	noneMade := len(affected) == 0 && old.Status.ObservedGeneration > 0
	if !noneMade && !slices.ContainsFunc(affected, func(c *Claim) bool { return !c.holds(oldSize) }) {
		return fmt.Errorf("ask for at least %s", &oldSize)
	}
	for _, c := range affected {
		if c.asksTooMuch() && c.holds(c.Wanted) {
			return fmt.Errorf("%s has asked for %s, and Kubernetes lowers a request only to more than the capacity: "+
				"ask for more than %s", c.Name, c.request(), c.capacity())
		}
	}
	return nil
}

// Health says whether the claim has the size of its template. A claim that is not in use counts as healthy,
// since a file system grows only while it is mounted. So does a claim that only has yet to be bound:
// the health of its StatefulSet shows that.
func (c *Claim) Health() health.Report {
	switch {
	case !c.InUse || c.holds(c.Wanted):
	case c.isBound():
		return health.Report{State: health.Progressing, Message: "has yet to grow to " + c.Wanted.String()}
	case c.request().Cmp(c.Wanted) != 0:
		const stuck = "cannot change from %s to %s while it is not bound: if it never binds, delete it and its pod"
		return health.Report{State: health.Failed, Message: fmt.Sprintf(stuck, c.request(), &c.Wanted)}
	}
	return health.Report{State: health.Healthy}
}

// Awaited returns the claims that keep their StatefulSet from counting as healthy.
func Awaited(all []*Claim) []*Claim {
	return slices.DeleteFunc(slices.Clone(all), func(c *Claim) bool { return c.Health().State == health.Healthy })
}
