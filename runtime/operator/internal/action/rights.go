package action

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Rights are what codegen.yaml lets a controller's actions change. They are checked here too,
// since a developer who has all rights would otherwise not see the mistake.
type Rights struct {
	Owner                           schema.GroupKind
	Patches, StatusPatches, Deletes []schema.GroupKind
}

// check returns the first mistake among actions.
func (r Rights) check(scheme *runtime.Scheme, owner client.Object, actions []Action) error {
	synced := map[string]bool{}
	for _, a := range actions {
		switch {
		case a.err != nil:
			return a.err
		case a.change != nil:
			if err := r.checkChange(scheme, owner, a.change); err != nil {
				return fmt.Errorf("%s: %w", describe(a.change.object), err)
			}
		case a.sync != nil && synced[a.sync.Kind]:
			return fmt.Errorf("two Syncs have the Kind %q, and each would delete the other's resources: merge them",
				a.sync.Kind)
		case a.sync != nil:
			synced[a.sync.Kind] = true
		}
	}
	return nil
}

func (r Rights) checkChange(scheme *runtime.Scheme, owner client.Object, c *change) error {
	gvk, err := apiutil.GVKForObject(c.object, scheme)
	if err != nil {
		return err
	}
	kind := gvk.GroupKind()
	switch {
	case !c.deletes && c.object.GetUID() == owner.GetUID():
		return errors.New("it is the owner, which an action may not patch: set its Status instead")
	case !c.deletes && r.isDependent(owner, kind, c.object):
		return errors.New("it is one of the owner's dependents, so a patch would be undone: change it in the renderer")
	case c.deletes && !slices.Contains(r.Deletes, kind):
		return r.undeclared("deleted", kind.String(), "deletes")
	case len(c.main) > 0 && !slices.Contains(r.Patches, kind):
		return r.undeclared("patched", kind.String(), "patches")
	case len(c.status) > 0 && !slices.Contains(r.StatusPatches, kind):
		return r.undeclared("patched in its status", kind.String()+"/status", "patches")
	case c.object.GetUID() == "" || c.object.GetResourceVersion() == "":
		return errors.New("it has no UID or resourceVersion to lock on: pass the object as the reader returned it")
	}
	return nil
}

func (r Rights) undeclared(what, entry, key string) error {
	return fmt.Errorf("it may not be %s: add %s to `%s` of %s in codegen.yaml, and generate again",
		what, entry, key, r.Owner.Kind)
}

// isDependent reads an applier's proof of membership, which names the object too, so that a copy proves nothing.
func (r Rights) isDependent(owner client.Object, kind schema.GroupKind, obj client.Object) bool {
	key := func(kind schema.GroupKind, obj client.Object) string {
		return strings.Join([]string{kind.Group, kind.Kind, obj.GetNamespace(), obj.GetName()}, "/")
	}
	var proof struct{ Owner, Object string }
	err := json.Unmarshal([]byte(obj.GetAnnotations()[wellknown.MemberAnnotation]), &proof)
	return err == nil && proof.Owner == key(r.Owner, owner) && proof.Object == key(kind, obj)
}
