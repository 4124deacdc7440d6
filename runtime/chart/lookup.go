package chart

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/tracked"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A lookup is a question that a template asked of the cluster. One with no name asks for a list.
type lookup struct {
	kind schema.GroupVersionKind
	key  client.ObjectKey
	// version is the resourceVersion of the object that was found, or "".
	version string
	// listed is when a list was asked for.
	listed time.Time
}

func (l lookup) isCurrent(ctx context.Context, r *request) bool {
	if l.key.Name == "" {
		changed, err := tracked.LastChange(ctx, l.kind, l.key.Namespace)
		return meta.IsNoMatchError(err) && l.listed.IsZero() || err == nil && changed.Before(l.listed)
	}
	found, err := r.get(ctx, l)
	return err == nil && found.GetResourceVersion() == l.version
}

// get returns an empty object if there is none.
func (r *request) get(ctx context.Context, l lookup) (*unstructured.Unstructured, error) {
	found := &unstructured.Unstructured{}
	found.SetGroupVersionKind(l.kind)
	err := r.read(ctx, l.key, found)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return &unstructured.Unstructured{Object: map[string]any{}}, nil
	}
	return found, err
}

// lookUp is the template function lookup.
func (e *execution) lookUp(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (map[string]any, error) {
	namespaced, known, err := e.learnScope(ctx, kind.GroupKind())
	if err != nil {
		e.unanswered = err
		return nil, err
	}
	if !known { // It is judged by how it is asked for, and by its kind once that is served.
		namespaced = namespace != ""
	}
	if !namespaced {
		namespace = ""
	}
	if namespaced && namespace == "" && name != "" { // No such object can exist.
		return map[string]any{}, nil
	}
	id := apply.ID{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
	if err := e.checkScope(namespaced, namespace); err != nil {
		return nil, fmt.Errorf("%s: %w", id, err)
	}

	l := lookup{kind: kind, key: client.ObjectKey{Namespace: namespace, Name: name}}
	var found map[string]any
	if name == "" {
		found, err = e.list(ctx, &l)
	} else {
		found, err = e.find(ctx, &l, id)
	}
	if err == nil && !known && len(found) > 0 {
		err = fmt.Errorf("%s has only just come to be served", kind.GroupKind())
	}
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w: add %s to `reads` in codegen.yaml", err, kind.GroupKind())
	}
	if err != nil {
		e.unanswered = err
		return nil, err
	}
	// If an object changes between two lookups, the first version makes the rendering outdated.
	if !slices.ContainsFunc(e.lookups, func(other lookup) bool { return other.kind == l.kind && other.key == l.key }) {
		e.lookups = append(e.lookups, l)
	}
	return found, nil
}

func (e *execution) find(ctx context.Context, l *lookup, id apply.ID) (map[string]any, error) {
	found, err := e.get(ctx, *l)
	if err != nil {
		return nil, err
	}
	if l.version = found.GetResourceVersion(); slices.Contains(e.hidden, id) {
		return map[string]any{}, nil
	}
	var member struct{ Owner string }
	if json.Unmarshal([]byte(annotation(found, wellknown.MemberAnnotation)), &member) == nil &&
		strings.HasSuffix(member.Owner, "/"+client.ObjectKeyFromObject(e.owner).String()) {
		e.own = append(e.own, id)
	}
	e.noteSecret(found)
	return found.Object, nil
}

func (e *execution) list(ctx context.Context, l *lookup) (map[string]any, error) {
	if e.cluster == nil {
		_, _ = e.get(ctx, *l) // No reader can list, but one that finds out what a chart needs takes note.
		return map[string]any{}, nil
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(l.kind.GroupVersion().WithKind(l.kind.Kind + "List"))
	_, err := tracked.LastChange(ctx, l.kind, l.key.Namespace)
	if err == nil {
		l.listed = time.Now()
		err = e.cluster.GetAPIReader().List(ctx, list, client.InNamespace(l.key.Namespace))
	}
	if meta.IsNoMatchError(err) {
		return map[string]any{}, nil
	}
	for i := range list.Items {
		e.noteSecret(&list.Items[i])
	}
	return list.UnstructuredContent(), err
}

func (e *execution) noteSecret(obj *unstructured.Unstructured) {
	if obj.GetKind() != "Secret" {
		return
	}
	for _, value := range mapAt(obj.Object, "data") {
		encoded, _ := value.(string)
		plain, _ := base64.StdEncoding.DecodeString(encoded)
		e.secrets = append(e.secrets, string(plain))
	}
}
