package action

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	k8sjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A change is a step that patches or deletes an object.
type change struct {
	// object is a copy of the object as it was read.
	object  client.Object
	deletes bool

	patchType types.PatchType
	// main and status are the patches of the object and of its status subresource. Either may be empty.
	main, status map[string]any
}

var errNilObject = errors.New("operator.Patch and operator.Delete need an object that was read, and got nil")

// Patch implements operator.Patch.
func Patch[T client.Object](read T, edit func(T)) Action {
	switch {
	case isNil(read):
		return Action{err: errNilObject}
	case edit == nil:
		return Action{err: errors.New("operator.Patch needs a func that edits the object, and got nil")}
	}
	edited := read.DeepCopyObject().(T)
	edit(edited)
	c, err := newPatch(read.DeepCopyObject().(T), edited)
	switch {
	case err != nil:
		return Action{err: fmt.Errorf("patch %s: %w", describe(read), err)}
	case len(c.main)+len(c.status) == 0:
		return Action{}
	}
	return Action{change: c}
}

// Delete implements operator.Delete.
func Delete(read client.Object) Action {
	switch {
	case isNil(read):
		return Action{err: errNilObject}
	case read.GetDeletionTimestamp() != nil:
		return Action{}
	}
	return Action{change: &change{object: read.DeepCopyObject().(client.Object), deletes: true}}
}

func newPatch(before, after client.Object) (*change, error) {
	if identityOf(before) != identityOf(after) {
		return nil, errors.New("the edit changes its name, namespace, UID or resourceVersion")
	}
	patch := client.MergeFrom(before)
	// A merge patch replaces a list whole, and so would drop the fields of its items that the Go type lacks.
	if strings.HasPrefix(reflect.TypeOf(before).Elem().PkgPath(), "k8s.io/api/") {
		patch = client.StrategicMergeFrom(before)
	}
	data, err := patch.Data(after)
	if err != nil {
		return nil, err
	}
	c := &change{object: before, patchType: patch.Type()}
	if err := k8sjson.Unmarshal(data, &c.main); err != nil {
		return nil, err
	}
	if status, edited := c.main["status"]; edited {
		c.status = map[string]any{"status": status}
		delete(c.main, "status")
	}
	return c, nil
}

func identityOf(obj client.Object) [4]string {
	return [4]string{obj.GetNamespace(), obj.GetName(), string(obj.GetUID()), obj.GetResourceVersion()}
}

func (c *change) String() string {
	if c.deletes || kindName(c.object) == "Secret" {
		return c.key()
	}
	text, _ := json.Marshal(c.whole()) // It came from JSON.
	return fmt.Sprintf("patch %s with %s", describe(c.object), text)
}

// key says what the change does, without values. A patch that sets the time is thus the same step each time.
func (c *change) key() string {
	if c.deletes {
		return "delete " + describe(c.object)
	}
	return fmt.Sprintf("patch %s in %s", describe(c.object), strings.Join(pathsIn(c.whole()), ", "))
}

func (c *change) whole() map[string]any {
	whole := maps.Clone(c.main)
	maps.Copy(whole, c.status)
	return whole
}

// pathsIn returns the fields that a patch sets, in order. A list counts as one field.
func pathsIn(patch map[string]any) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(patch)) {
		inner, _ := patch[name].(map[string]any)
		if len(inner) == 0 {
			paths = append(paths, name)
		}
		for _, path := range pathsIn(inner) {
			paths = append(paths, name+"."+path)
		}
	}
	return paths
}

// lockedTo returns patch as JSON, for the server to refuse unless the object has its UID and is at version.
func (c *change) lockedTo(version string, patch map[string]any) ([]byte, error) {
	metadata := map[string]any{"uid": c.object.GetUID(), "resourceVersion": version}
	edited, _ := patch["metadata"].(map[string]any)
	maps.Copy(metadata, edited)
	locked := maps.Clone(patch)
	locked["metadata"] = metadata
	return json.Marshal(locked)
}

// describe names an object for people, as "Pod shop/db-0".
func describe(obj client.Object) string {
	return kindName(obj) + " " + strings.TrimPrefix(client.ObjectKeyFromObject(obj).String(), "/")
}

func kindName(obj runtime.Object) string {
	return cmp.Or(obj.GetObjectKind().GroupVersionKind().Kind, reflect.TypeOf(obj).Elem().Name())
}

func isNil(obj client.Object) bool { return obj == nil || reflect.ValueOf(obj).IsNil() }
