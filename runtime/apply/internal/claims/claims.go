// Package claims decides how the PersistentVolumeClaims of a StatefulSet get the sizes of its claim
// templates. It sends no request.
//
// Kubernetes' controller never changes a claim that exists. So each pass compares the claims with
// the templates, whatever made them differ, and nothing has to be remembered between passes.
package claims

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// A Claim is a PersistentVolumeClaim that belongs to one of a StatefulSet's templates.
type Claim struct {
	corev1.PersistentVolumeClaim
	// Live is the same claim as the server sent it.
	Live     *unstructured.Unstructured
	Template string
	// Wanted is the size that the template asks for.
	Wanted resource.Quantity
	// InUse is true if a current replica mounts the claim. Other claims were kept at a scale-down.
	InUse bool
	// ResizedByUs is true if the applier has set the claim's request.
	ResizedByUs bool
}

// WithLive returns the claim as live shows it, or nil if live is nil or being deleted.
// manager is the applier's field manager.
func (c *Claim) WithLive(live *unstructured.Unstructured, manager string) (*Claim, error) {
	if live == nil || object.Terminating(live) {
		return nil, nil
	}
	read := &Claim{
		Live: live, Template: c.Template, Wanted: c.Wanted, InUse: c.InUse,
		ResizedByUs: fields.OwnsAlone(live, manager, requestPath),
	}
	return read, convert.Into(live, &read.PersistentVolumeClaim)
}

func (c *Claim) request() *resource.Quantity  { return c.Spec.Resources.Requests.Storage() }
func (c *Claim) capacity() *resource.Quantity { return c.Status.Capacity.Storage() }
func (c *Claim) isBound() bool                { return c.Status.Phase == corev1.ClaimBound }

// holds reports whether the claim's volume has at least this size.
func (c *Claim) holds(size resource.Quantity) bool { return c.capacity().Cmp(size) >= 0 }

var requestPath = object.Path{{Field: "spec"}, {Field: "resources"}, {Field: "requests"}, {Field: "storage"}}

// Selector selects the labels that the controller of set gives to each claim that it creates.
func Selector(set *appsv1.StatefulSet) labels.Selector {
	return labels.SelectorFromSet(ptr.Deref(set.Spec.Selector, metav1.LabelSelector{}).MatchLabels)
}

// A Finder finds the claims of a StatefulSet.
type Finder struct {
	// Labelled are the claims that [Selector] selects.
	Labelled []*unstructured.Unstructured
	// Get returns the claim with a name, or nil if there is none.
	Get func(name string) (*unstructured.Unstructured, error)
	// Manager is the applier's field manager.
	Manager string
}

// Find returns the claims of set that are not being deleted, by template and ordinal.
//
// Only its name ties a claim to a StatefulSet. A claim that was restored by hand or made under an earlier
// selector lacks the labels, so Find also asks for names in order, up to the first name that has no claim.
// That reaches every claim in use as soon as all replicas exist, and asks for one absent claim for each template.
func (f Finder) Find(set *appsv1.StatefulSet) ([]*Claim, error) {
	first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	replicas := int(ptr.Deref(set.Spec.Replicas, 1))
	var all []*Claim
	for _, template := range set.Spec.VolumeClaimTemplates {
		found, err := f.byOrdinal(template.Name+"-"+set.Name+"-", first)
		if err != nil {
			return nil, err
		}
		for _, ordinal := range slices.Sorted(maps.Keys(found)) {
			inUse := ordinal >= first && ordinal-first < replicas
			unread := Claim{Template: template.Name, Wanted: sizeOf(template), InUse: inUse}
			claim, err := unread.WithLive(found[ordinal], f.Manager)
			if err != nil {
				return nil, err
			}
			if claim != nil {
				all = append(all, claim)
			}
		}
	}
	return all, nil
}

// byOrdinal returns the claims whose names are prefix and an ordinal.
func (f Finder) byOrdinal(prefix string, first int) (map[int]*unstructured.Unstructured, error) {
	found := map[int]*unstructured.Unstructured{}
	for _, claim := range f.Labelled {
		ordinal, err := strconv.Atoi(strings.TrimPrefix(claim.GetName(), prefix))
		if err == nil && ordinal >= 0 && claim.GetName() == prefix+strconv.Itoa(ordinal) {
			found[ordinal] = claim
		}
	}
	for ordinal := first; ; ordinal++ {
		if found[ordinal] != nil {
			continue
		}
		claim, err := f.Get(prefix + strconv.Itoa(ordinal))
		if claim == nil || err != nil {
			return found, err
		}
		found[ordinal] = claim
	}
}

func sizeOf(template corev1.PersistentVolumeClaim) resource.Quantity {
	return *template.Spec.Resources.Requests.Storage()
}
