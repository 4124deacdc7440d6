// Package plan makes the applier's decisions: what may be written, in which order,
// with which body, and what is deleted. It holds no client.
package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A Rank is an object's place in a pass.
type Rank struct {
	Phase object.Phase
	Wave  int
	Tier  int
}

// Tiers order a wave so that what an object needs exists before it does.
const (
	definitions = iota - 3
	configuration
	bindings // refused, to all who lack the bind verb, until their role exists
	_        // workloads, and every other kind that is not listed
	gatekeepers
)

var tiers = map[schema.GroupKind]int{
	object.Definition: definitions,
	object.Namespace:  definitions,

	object.ConfigMap:                configuration,
	object.Secret:                   configuration,
	{Kind: "LimitRange"}:            configuration,
	{Kind: "PersistentVolume"}:      configuration,
	{Kind: "PersistentVolumeClaim"}: configuration,
	{Kind: "ResourceQuota"}:         configuration,
	{Kind: "Service"}:               configuration,
	{Kind: "ServiceAccount"}:        configuration,

	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}: configuration,
	{Group: "node.k8s.io", Kind: "RuntimeClass"}:        configuration,
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}: configuration,
	{Group: "storage.k8s.io", Kind: "StorageClass"}:     configuration,

	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}:        configuration,
	{Group: "rbac.authorization.k8s.io", Kind: "Role"}:               configuration,
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"}: bindings,
	{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}:        bindings,

	{Group: "apiregistration.k8s.io", Kind: "APIService"}: gatekeepers,
}

var phases = []object.Phase{object.PreSync, object.Sync, object.PostSync, object.SyncFail}

// RankOf returns the place of an object with this kind and policy.
func RankOf(kind schema.GroupKind, policy *object.Policy) Rank {
	rank := Rank{Phase: object.Sync, Wave: policy.Wave, Tier: tiers[kind]}
	if policy.Hook.Runs() {
		rank.Phase = policy.Hook
	}
	if kind.Group == "admissionregistration.k8s.io" {
		rank.Tier = gatekeepers
	}
	return rank
}

// Compare orders ranks by phase, then wave, then tier.
func (r Rank) Compare(other Rank) int {
	if r.Phase != other.Phase {
		return cmp.Compare(slices.Index(phases, r.Phase), slices.Index(phases, other.Phase))
	}
	return cmp.Or(cmp.Compare(r.Wave, other.Wave), cmp.Compare(r.Tier, other.Tier))
}

// SameWave reports whether nothing has to be waited for between r and other.
func (r Rank) SameWave(other Rank) bool { return r.Phase == other.Phase && r.Wave == other.Wave }

// Runs splits items into its longest runs of items that are together with their neighbours.
func Runs[T any](items []T, together func(a, b T) bool) [][]T {
	var runs [][]T
	for start, end := 0, 1; start < len(items); end++ {
		if end == len(items) || !together(items[end-1], items[end]) {
			runs, start = append(runs, items[start:end]), end
		}
	}
	return runs
}
