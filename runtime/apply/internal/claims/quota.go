package claims

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// The server charges no quota for a dry run. So claims that each pass a dry run may still exceed a quota
// together, and this file adds them up by the rules of the server's quota admission.

// classQuotaSuffix follows the name of a storage class, in the name of a quota's limit for that class.
const classQuotaSuffix = ".storageclass.storage.k8s.io/" + corev1.ResourceRequestsStorage

// NeedQuotaCheck reports whether dry runs are not enough to show that resizing these claims fits the quotas.
func NeedQuotaCheck(resized []*Claim) bool {
	growing := 0
	for _, c := range resized {
		if c.Grows() {
			growing++
		}
	}
	return growing > 1
}

// CheckQuota returns an error if quota has no room to resize all of these claims.
func CheckQuota(quota *corev1.ResourceQuota, resized []*Claim) error {
	for _, limit := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		var needed resource.Quantity
		for _, c := range resized {
			if c.countsAgainst(limit) && c.inScopeOf(quota) {
				needed.Add(c.charge())
			}
		}
		hard, used := quota.Status.Hard[limit], quota.Status.Used[limit]
		total := used.DeepCopy()
		total.Add(needed)
		if !needed.IsZero() && total.Cmp(hard) > 0 {
			return fmt.Errorf("its claims need %s more of %s, and the ResourceQuota %s has used %s of %s: "+
				"raise the quota, or ask for less", &needed, limit, quota.Name, &used, &hard)
		}
	}
	return nil
}

// charge returns what resizing the claim adds to a quota, which counts the larger of request and allocation.
func (c *Claim) charge() resource.Quantity {
	counted := *c.request()
	if allocated := c.Status.AllocatedResources.Storage(); allocated.Cmp(counted) > 0 {
		counted = *allocated
	}
	if c.Wanted.Cmp(counted) <= 0 {
		return resource.Quantity{}
	}
	more := c.Wanted.DeepCopy()
	more.Sub(counted)
	return more
}

func (c *Claim) countsAgainst(limit corev1.ResourceName) bool {
	class, annotated := c.Annotations[corev1.BetaStorageClassAnnotation]
	if !annotated {
		class = ptr.Deref(c.Spec.StorageClassName, "")
	}
	return limit == corev1.ResourceRequestsStorage || limit == corev1.ResourceName(class)+classQuotaSuffix
}

func (c *Claim) inScopeOf(quota *corev1.ResourceQuota) bool {
	scopes := slices.Clone(ptr.Deref(quota.Spec.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions)
	for _, name := range quota.Spec.Scopes {
		scopes = append(scopes, scope{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	return !slices.ContainsFunc(scopes, func(s scope) bool { return !c.inScope(s) })
}

type scope = corev1.ScopedResourceSelectorRequirement

// inScope knows one scope, since all other scopes are about pods.
func (c *Claim) inScope(s scope) bool {
	if s.ScopeName != corev1.ResourceQuotaScopeVolumeAttributesClass {
		return false
	}
	classes := c.attributesClasses()
	listed := func(class string) bool { return slices.Contains(s.Values, class) }
	switch s.Operator {
	case corev1.ScopeSelectorOpExists:
		return len(classes) > 0
	case corev1.ScopeSelectorOpIn:
		return slices.ContainsFunc(classes, listed)
	case corev1.ScopeSelectorOpNotIn:
		return len(classes) == 0 || len(slices.DeleteFunc(classes, listed)) > 0
	default:
		return len(classes) == 0
	}
}

// attributesClasses returns the VolumeAttributesClasses that the claim asks for, has, or is changing to.
func (c *Claim) attributesClasses() []string {
	classes := []string{
		ptr.Deref(c.Spec.VolumeAttributesClassName, ""),
		ptr.Deref(c.Status.CurrentVolumeAttributesClassName, ""),
		ptr.Deref(c.Status.ModifyVolumeStatus, corev1.ModifyVolumeStatus{}).TargetVolumeAttributesClassName,
	}
	return slices.DeleteFunc(classes, func(class string) bool { return class == "" })
}
