package decide

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
)

// A StatefulSet's claim templates cannot change, and its controller never touches a claim
// that exists. So when a template grows, the claims are expanded one by one, and the
// StatefulSet is recreated around its running pods.

// A Claim is one of a StatefulSet.
type Claim struct {
	Live     *unstructured.Unstructured
	Template string
	// InUse says that it is that of one of the replicas. Others are kept from before a scale-down.
	InUse bool
}

// A Growth expands one claim.
type Growth struct {
	Claim *unstructured.Unstructured
	Patch ownership.Patch
}

// sizesOf returns the storage that each claim template of a StatefulSet asks for.
func sizesOf(statefulSet *unstructured.Unstructured) map[string]resource.Quantity {
	sizes := map[string]resource.Quantity{}
	for _, template := range object.Items(object.Map(statefulSet.Object, "spec")["volumeClaimTemplates"]) {
		sizes[object.Name(object.Map(template, "metadata"))] = storage(template, "spec", "resources", "requests")
	}
	return sizes
}

// storage reads that resource at path. One that is missing or malformed is zero, and the server refuses the latter.
func storage(content map[string]any, path ...string) resource.Quantity {
	size, _ := resource.ParseQuantity(fmt.Sprint(object.Map(content, path...)["storage"]))
	return size
}

// ClaimNames yields the names of a StatefulSet's claims for one template, without end, and whether each is in use.
func ClaimNames(statefulSet *unstructured.Unstructured, template string) iter.Seq2[string, bool] {
	replicas, _ := object.Replicas.Get(statefulSet.Object).(int64)
	first, _ := object.Map(statefulSet.Object, "spec", "ordinals")["start"].(int64)
	return func(yield func(string, bool) bool) {
		for n := int64(0); yield(fmt.Sprintf("%s-%s-%d", template, statefulSet.GetName(), first+n), n < replicas); {
			n++
		}
	}
}

// ClaimTemplates returns the names of those of a StatefulSet, sorted.
func ClaimTemplates(statefulSet *unstructured.Unstructured) []string {
	return slices.Sorted(maps.Keys(sizesOf(statefulSet)))
}

func templateGrows(o Object) bool {
	if o.Desired.ID.GroupKind() != object.StatefulSet {
		return false
	}
	wanted := sizesOf(o.Desired.Content)
	for name, size := range sizesOf(o.Live) {
		if size.Cmp(wanted[name]) < 0 {
			return true
		}
	}
	return false
}

func growths(o Object) (all []Growth) {
	sizes := sizesOf(o.Desired.Content)
	for _, claim := range o.History.Claims {
		if size := sizes[claim.Template]; size.Cmp(storage(claim.Live.Object, "spec", "resources", "requests")) > 0 && !object.Terminating(claim.Live) {
			resources := map[string]any{"requests": map[string]any{"storage": size.String()}}
			all = append(all, Growth{claim.Live, ownership.Patch{Spec: map[string]any{"resources": resources}, Manager: o.Set.Manager.Name}})
		}
	}
	return all
}

// proveGrowable has the server show that every claim can be expanded, before any is.
func proveGrowable(o Object) (step Step, proven bool) {
	if !o.History.ClaimsRead {
		return ask(ReadClaims), false
	}
	for _, growth := range growths(o) {
		key := "grow " + growth.Claim.GetName()
		switch err, answered := o.History.DryRuns[key]; {
		case !answered:
			return Step{Kind: Probe, Probe: Question{Kind: DryGrow, Key: key}, Grow: []Growth{growth}}, false
		case err != nil: // It is not in the chain, since the claim may yet be bound, or its class changed.
			return refuse(fmt.Errorf("its claim %s cannot be expanded, so nothing is changed: %v", growth.Claim.GetName(), err)), false //nolint:errorlint // See above.
		}
	}
	return Step{}, true
}

// awaitClaims returns done, the last step for a recreated StatefulSet, with the claim that has yet to reach its size.
func awaitClaims(o Object, done Step) Step {
	if !o.History.ClaimsRead {
		return ask(ReadClaims)
	}
	if late := growths(o); len(late) > 0 && !o.History.Did(Grown) { // The old StatefulSet made them at the last moment.
		return Step{Kind: Update, Write: Grown, Grow: late, Confirm: ConfirmInTier}
	}
	sizes := sizesOf(o.Desired.Content)
	for _, claim := range o.History.Claims {
		if size := sizes[claim.Template]; claim.InUse && size.Cmp(storage(claim.Live.Object, "status", "capacity")) > 0 {
			done.Awaits = fmt.Sprintf("its claim %s has yet to grow to %s", claim.Live.GetName(), &size)
			break
		}
	}
	return done
}
