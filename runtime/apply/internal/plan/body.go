package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/merge"
)

// Replicas is the field that scalers write.
var Replicas = object.Path{{Field: "spec"}, {Field: "replicas"}}

// NoteAdded records on content which entries of its shared list are ours, since
// the server tracks the list only as a whole.
func NoteAdded(content *unstructured.Unstructured) {
	list := merge.For(content.GroupVersionKind().GroupKind()).SharedList
	var names []string
	for _, item := range object.Items(content.Object[list]) {
		names = append(names, nameOf(item))
	}
	if names != nil {
		object.Annotate(content, object.AddedAnnotation, strings.Join(names, ","))
	}
}

func nameOf(item map[string]any) string {
	name, _ := item["name"].(string)
	return name
}

// Body returns what manager applies to bring live up to desired. It holds values
// from live, so it is locked to that very state.
func Body(desired *object.Desired, live *unstructured.Unstructured, manager string) *unstructured.Unstructured {
	body := desired.Enforced.DeepCopy()
	body.SetUID(live.GetUID())
	body.SetResourceVersion(live.GetResourceVersion())
	if list := merge.For(desired.ID.GroupKind()).SharedList; list != "" {
		share(body, live, list, manager)
	}
	for _, path := range desired.Policy.Ignore {
		if lostIfOmitted(live, path, manager) {
			path.Copy(live.Object, body.Object)
		}
	}
	return body
}

func lostIfOmitted(live *unstructured.Unstructured, path object.Path, manager string) bool {
	return slices.ContainsFunc(drift.Entries(live), func(entry drift.Entry) bool {
		owned, within := entry.Fields.Covers(path)
		return within || owned && entry.Applied && entry.Manager == manager
	})
}

// share sends our entries of a shared list along with the live ones that we did not add.
func share(body, live *unstructured.Unstructured, list, manager string) {
	ours := object.Items(body.Object[list])
	added := object.Words(object.Annotation(live, object.AddedAnnotation))
	if owned, _ := drift.Applied(live, manager).Covers(object.Path{{Field: list}}); !owned && len(ours)+len(added) == 0 {
		delete(body.Object, list)
		return
	}
	all := []any{}
	for _, item := range object.Items(live.Object[list]) {
		if i := slices.IndexFunc(ours, func(our map[string]any) bool { return nameOf(our) == nameOf(item) }); i >= 0 {
			all, ours = append(all, ours[i]), slices.Delete(ours, i, i+1)
		} else if !slices.Contains(added, nameOf(item)) {
			all = append(all, runtime.DeepCopyJSON(item))
		}
	}
	for _, item := range ours {
		all = append(all, item)
	}
	body.Object[list] = all
}

// DropsReplicas reports whether applying desired would let live's replicas fall to 1.
func DropsReplicas(desired *object.Desired, live *unstructured.Unstructured, manager string) bool {
	owned, _ := drift.Applied(live, manager).Covers(Replicas)
	return owned && drift.OwnsAlone(live, manager, Replicas) && leavesReplicas(desired.Enforced) && leavesReplicas(Body(desired, live, manager))
}

func leavesReplicas(body *unstructured.Unstructured) bool {
	return merge.For(body.GroupVersionKind().GroupKind()).Scaled && Replicas.Get(body.Object) == nil
}

// StuckStrategy returns the field of spec that holds the update strategy, if body
// leaves rolling updates and live has a rollingUpdate block, which no apply can remove.
func StuckStrategy(body, live *unstructured.Unstructured) string {
	field := merge.For(body.GroupVersionKind().GroupKind()).Strategy
	want := object.Map(body.Object, "spec", field)
	if field == "" || want["type"] == nil || want["type"] == "RollingUpdate" || object.Map(live.Object, "spec", field, "rollingUpdate") == nil {
		return ""
	}
	return field
}
