package modeltest

import (
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
)

const theBuild = "the build"

// pacing follows which workloads are rolling out, by their templates and their health. It takes only the
// cause from the operator's labels, and only where the restart could have had either cause.
type pacing struct {
	// latest has the last version of each workload that was not being deleted.
	latest map[key]client.Object
	// rolling has, for each workload that is rolling out, the cause that it may have instead of the build.
	rolling map[key]string
	// edited are the owners whose password a user has edited.
	edited sets.Set[string]
	// exempt are the owners that are terminating, or have not been Ready since their spec was edited.
	exempt sets.Set[string]
	// readyAt has the generation at which each Widget was last Ready.
	readyAt map[types.UID]int64
}

// rolloutsArePaced limits the owners that restart healthy pods for one cause, other than their own spec.
func rolloutsArePaced(limit int) invariant {
	p := pacing{
		latest: map[key]client.Object{}, rolling: map[key]string{}, readyAt: map[types.UID]int64{},
		edited: sets.New[string](), exempt: sets.New[string](),
	}
	return func(v version) error {
		switch {
		case v.resource == widgets:
			p.followOwner(v)
		case v.resource == secrets && isEdited(v.object.(*corev1.Secret)):
			p.edited.Insert(v.owner())
		case v.isWorkload() && !v.isDeleted():
			p.followWorkload(v)
		}
		for cause, owners := range p.ownersByCause() {
			if owners.Len() > limit {
				return fmt.Errorf("%q are rolling out for %s, with a limit of %d", sets.List(owners), cause, limit)
			}
		}
		return nil
	}
}

func (p pacing) followOwner(v version) {
	w := v.object.(*testv1.Widget)
	ready := meta.FindStatusCondition(w.Status.Conditions, apply.ConditionReady)
	if ready != nil && ready.Status == metav1.ConditionTrue {
		p.readyAt[w.UID] = ready.ObservedGeneration
	}
	p.exempt.Delete(w.Name)
	if v.isDeleted() || p.readyAt[w.UID] != w.Generation {
		p.exempt.Insert(w.Name)
	}
	if v.isDeleted() {
		maps.DeleteFunc(p.rolling, func(k key, _ string) bool { return k.owner() == w.Name })
	}
}

func (p pacing) followWorkload(v version) {
	before := p.latest[v.key]
	p.latest[v.key] = v.object
	switch {
	case isRolledOut(v.object):
		delete(p.rolling, v.key)
	case isRolledOut(before) && !sameTemplate(before, v.object) && !p.exempt.Has(v.owner()):
		p.rolling[v.key] = p.possibleCause(before, v)
	}
}

// possibleCause returns the input that alone may have given a workload its new template, or else the build.
func (p pacing) possibleCause(before client.Object, v version) string {
	switch {
	case imageOf(before) != imageOf(v.object):
		return theBuild
	case v.resource == deployments:
		return "the license"
	case p.edited.Has(v.owner()):
		return "the password of " + v.owner()
	}
	return theBuild
}

func (p pacing) ownersByCause() map[string]sets.Set[string] {
	owners := map[string]sets.Set[string]{}
	for workload, cause := range p.rolling {
		if p.latest[workload].GetLabels()[causeLabel] == "" {
			cause = theBuild
		}
		owners[cause] = owners[cause].Union(sets.New(workload.owner()))
	}
	return owners
}

func isEdited(s *corev1.Secret) bool {
	return strings.HasPrefix(string(s.Data["password"]), editedPassword)
}
