package chart

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
)

// maxLookups bounds the watches that one owner's values can start.
const maxLookups = 500

// A lookup is a question that a template asked of the cluster. One with no name asks for a list.
type lookup struct {
	kind schema.GroupVersionKind
	key  client.ObjectKey
	// version stands for what was found: the resourceVersions of the objects, in order.
	version string
}

func (l lookup) isCurrent(ctx context.Context, r *request) bool {
	found, err := r.answer(ctx, l)
	return err == nil && versionOf(found) == l.version
}

// answer returns the objects that a lookup finds. A kind that is not served has none.
func (r *request) answer(ctx context.Context, l lookup) (found []*inputs.Object, err error) {
	if l.key.Name == "" {
		found, err = r.inputs.FindAll(ctx, l.kind, inputs.Query{Namespace: l.key.Namespace})
	} else {
		var one *inputs.Object
		one, err = r.inputs.Find(ctx, l.kind, l.key)
		if one != nil {
			found = append(found, one)
		}
	}
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	return found, err
}

func versionOf(found []*inputs.Object) string {
	var version strings.Builder
	for _, obj := range found {
		version.WriteString(obj.Version + ",")
	}
	return version.String()
}

// ask answers a lookup, notes the version of the answer in it, and notes the values of Secrets.
func (e *execution) ask(ctx context.Context, l *lookup) ([]unstructured.Unstructured, error) {
	found, err := e.answer(ctx, *l)
	if err != nil {
		return nil, err
	}
	l.version = versionOf(found)
	decoded := make([]unstructured.Unstructured, len(found))
	for i, obj := range found {
		if err := obj.Into(&decoded[i]); err != nil {
			return nil, err
		}
		e.noteSecret(&decoded[i])
	}
	return slices.DeleteFunc(decoded, func(obj unstructured.Unstructured) bool { return !e.reveal(&obj) }), nil
}

// lookUp is the template function lookup.
func (e *execution) lookUp(
	ctx context.Context, kind schema.GroupVersionKind, namespace, name string,
) (map[string]any, error) {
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
		found, err = e.list(ctx, &l, known)
	} else {
		found, err = e.find(ctx, &l)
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
	if len(e.lookups) > maxLookups {
		return nil, fmt.Errorf("the templates make more than the limit of %d different lookups", maxLookups)
	}
	return found, nil
}

func (e *execution) find(ctx context.Context, l *lookup) (map[string]any, error) {
	found, err := e.ask(ctx, l)
	if len(found) == 0 {
		return map[string]any{}, err
	}
	e.noteOwn(&found[0])
	return found[0].Object, nil
}

// list finds nothing, and not an empty list, if there is no cluster or the kind is not served.
func (e *execution) list(ctx context.Context, l *lookup, served bool) (map[string]any, error) {
	items, err := e.ask(ctx, l)
	if err != nil || len(items) == 0 && (!served || e.cluster == nil) {
		return map[string]any{}, err
	}
	list := &unstructured.UnstructuredList{Items: items}
	list.SetGroupVersionKind(l.kind.GroupVersion().WithKind(l.kind.Kind + "List"))
	return list.UnstructuredContent(), nil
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
