package decide

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A Rank is an object's place in a pass.
type Rank struct {
	// Phase is an index of [object.RunPhases].
	Phase int8
	Tier  int8
	Wave  int
}

// Tiers order a wave so that what an object needs exists before it does.
const (
	definitionTier = iota - 3
	configurationTier
	bindingTier // refused, to all who lack the bind verb, until their role exists
	_           // workloads, and every other kind that is not listed
	admissionTier
)

var tiers = map[schema.GroupKind]int8{
	object.CRD:       definitionTier,
	object.Namespace: definitionTier,

	object.ConfigMap:           configurationTier,
	object.Secret:              configurationTier,
	object.Claim:               configurationTier,
	object.Service:             configurationTier,
	{Kind: "LimitRange"}:       configurationTier,
	{Kind: "PersistentVolume"}: configurationTier,
	{Kind: "ResourceQuota"}:    configurationTier,
	{Kind: "ServiceAccount"}:   configurationTier,

	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}: configurationTier,
	{Group: "node.k8s.io", Kind: "RuntimeClass"}:        configurationTier,
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}: configurationTier,
	{Group: "storage.k8s.io", Kind: "StorageClass"}:     configurationTier,

	{Group: rbacv1.GroupName, Kind: "ClusterRole"}:        configurationTier,
	{Group: rbacv1.GroupName, Kind: "Role"}:               configurationTier,
	{Group: rbacv1.GroupName, Kind: "ClusterRoleBinding"}: bindingTier,
	{Group: rbacv1.GroupName, Kind: "RoleBinding"}:        bindingTier,

	{Group: "apiregistration.k8s.io", Kind: "APIService"}: admissionTier,
}

// RankOf returns the place of an object with this kind and policy. For a hook, it is that in its first phase.
func RankOf(kind schema.GroupKind, policy *object.Policy) Rank {
	rank := Rank{Wave: policy.Wave, Tier: tiers[kind]}
	if kind.Group == "admissionregistration.k8s.io" {
		rank.Tier = admissionTier
	}
	switch {
	case len(policy.Running) > 0:
		return rank.InPhase(policy.Hook)
	case policy.First:
		return rank.First()
	}
	return rank.InPhase(object.Sync)
}

// InPhase returns r in another of [object.RunPhases].
func (r Rank) InPhase(phase object.Phase) Rank {
	r.Phase = int8(slices.Index(object.RunPhases[:], phase))
	return r
}

// First returns r in a wave before every hook.
func (r Rank) First() Rank { return Rank{Wave: math.MinInt, Tier: r.Tier} }

// IsDefinition reports whether other objects cannot exist before the one with this rank.
func (r Rank) IsDefinition() bool { return r.Tier == definitionTier }

// In reports whether r lies in phase.
func (r Rank) In(phase object.Phase) bool { return object.RunPhases[r.Phase] == phase }

// Compare orders ranks by phase, then wave, then tier.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(cmp.Compare(r.Phase, other.Phase), cmp.Compare(r.Wave, other.Wave), cmp.Compare(r.Tier, other.Tier))
}

// SameWave reports whether nothing has to be waited for between r and other.
func (r Rank) SameWave(other Rank) bool { return r.Phase == other.Phase && r.Wave == other.Wave }

// Progress is how far a pass has come with an object.
type Progress int8

// The stages of progress.
const (
	// Pending objects have yet to be written, or to go.
	Pending Progress = iota
	// Skipped objects are not written, and not waited for.
	Skipped
	// Done objects are up to date, or their repair is put off.
	Done
	Failed
)

// A Hold is what an object keeps from happening. Each includes those before it.
type Hold int8

// The holds.
const (
	HoldNothing Hold = iota
	HoldNextWave
	HoldPruning
	// HoldNextTier stops the wave too, since later tiers may depend on the object.
	HoldNextTier
)

// Holds says what an object with this progress and health keeps from happening.
func Holds(progress Progress, state health.State) Hold {
	switch {
	case progress == Failed:
		return HoldNextTier
	case progress == Skipped:
		return HoldNothing
	case progress == Pending || state == health.Terminating:
		return HoldPruning
	case state != health.Healthy:
		return HoldNextWave
	}
	return HoldNothing
}

// SkipReason says why e is not written, or returns "".
func SkipReason(e *desired.Entry) string {
	switch {
	case e.Policy.Hook == object.Skip:
		return "it is marked Skip"
	case e.Policy.Skipped() && e.Policy.RunsAtTeardown():
		return "it is a delete hook"
	case e.Policy.Skipped():
		return fmt.Sprintf("%s hooks are never applied", e.Policy.Hook)
	case e.Served == desired.NotServed:
		return "its kind is not served"
	}
	return ""
}
