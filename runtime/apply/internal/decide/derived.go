package decide

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// The server gives some fields a default that depends on other fields, and stores it.
// Nobody owns it, so no apply removes it, and it would outlive what it was derived from.
// Such a field is taken over when its basis changes. The apply then removes it, and the
// server derives it again, as for a new object.

// A derivation says that the server derives a field from its siblings.
type derivation struct {
	// in is the path of the objects that hold the field. "*" steps into each item of a list, by name.
	in    string
	field string
	// derive returns the default or, where that is no single value, what it depends on.
	derive func(holder map[string]any) any
	// twin names a sibling that the server keeps equal to the field, if there is one.
	twin string
}

var derivations = map[schema.GroupKind][]derivation{
	{Kind: "PodTemplate"}:           ofPodSpec("template.spec"),
	{Kind: "ReplicationController"}: append(ofPodSpec("spec.template.spec"), derivation{in: "spec", field: "selector", derive: templateLabels}),

	{Group: "apps", Kind: "ReplicaSet"}: ofPodSpec("spec.template.spec"),
	{Group: "apps", Kind: "Deployment"}: ofRollingWorkload("spec.strategy"),
	{Group: "apps", Kind: "DaemonSet"}:  ofRollingWorkload("spec.updateStrategy"),
	object.StatefulSet:                  ofRollingWorkload("spec.updateStrategy"),

	object.Job:                        {{in: "spec", field: "parallelism", derive: hasCompletions}},
	{Group: "batch", Kind: "CronJob"}: ofPodSpec("spec.jobTemplate.spec.template.spec"),

	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}: {{in: "spec", field: "policyTypes", derive: policyTypes}},
}

func ofPodSpec(at string) []derivation {
	return []derivation{
		{in: at, field: "serviceAccount", derive: hasAccount, twin: "serviceAccountName"},
		{in: at, field: "serviceAccountName", derive: accountName, twin: "serviceAccount"},
		{in: at + ".containers.*", field: "imagePullPolicy", derive: pullPolicy("image")},
		{in: at + ".initContainers.*", field: "imagePullPolicy", derive: pullPolicy("image")},
		{in: at + ".volumes.*.image", field: "pullPolicy", derive: pullPolicy("reference")},
	}
}

func ofRollingWorkload(strategy string) []derivation {
	return append(ofPodSpec("spec.template.spec"), derivation{in: strategy, field: "rollingUpdate", derive: rolls})
}

func templateLabels(spec map[string]any) any {
	return object.Map(spec, "template", "metadata", "labels")
}

func policyTypes(spec map[string]any) any {
	if len(object.Items(spec["egress"])) > 0 {
		return []any{"Ingress", "Egress"}
	}
	return []any{"Ingress"}
}

// hasCompletions stands for the default of completions, which the server gives only together with that of parallelism.
func hasCompletions(spec map[string]any) any { return spec["completions"] != nil }

func rolls(strategy map[string]any) any {
	return strategy["type"] == nil || strategy["type"] == "RollingUpdate"
}

func hasAccount(pod map[string]any) any { return accountName(pod) != "" }

// accountName reads two fields that the server keeps equal. The first has precedence.
func accountName(pod map[string]any) any {
	name, _ := pod["serviceAccountName"].(string)
	deprecated, _ := pod["serviceAccount"].(string)
	return cmp.Or(name, deprecated)
}

func pullPolicy(name string) func(map[string]any) any {
	return func(holder map[string]any) any {
		image, _ := holder[name].(string)
		image, _, pinned := strings.Cut(image, "@")
		if _, tag, tagged := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":"); tag == "latest" || !tagged && !pinned {
			return string(corev1.PullAlways)
		}
		return string(corev1.PullIfNotPresent)
	}
}

// A derivedField is one place where a live object holds a default that an apply does not send.
type derivedField struct {
	derivation
	// holder leads to have in the live object, and to want in the apply.
	holder     fields.Trail
	have, want map[string]any
}

func (f derivedField) trail() fields.Trail { return f.holder.Child("f:" + f.field) }

// isDefault tells the server's doing from a writer's wish. An update or a patch is credited
// with the defaults that it causes, so ownership alone does not tell.
func (f derivedField) isDefault(live *unstructured.Unstructured, manager string) bool {
	ours := fields.Applied(live, manager)
	switch at := f.trail(); {
	case !fields.Owned(live, at), f.twin != "" && f.want[f.twin] != nil:
		return true
	case ours.Has(at): // The apply removes it, unless somebody else wants it too.
		return false
	case f.twin != "":
		return ours.Has(f.holder.Child("f:" + f.twin))
	default:
		applied := slices.ContainsFunc(fields.Entries(live), func(entry fields.Entry) bool { return entry.Applied && entry.Fields.Has(at) })
		return !applied && reflect.DeepEqual(f.have[f.field], f.derive(f.have))
	}
}

// staleDerivedFields returns the defaults in live that the server would derive differently after an apply of body by manager.
func staleDerivedFields(body, live *unstructured.Unstructured, manager string) (stale []fields.Trail) {
	var doubtful []derivedField
	var defaults []fields.Trail
	for _, rule := range derivations[body.GroupVersionKind().GroupKind()] {
		for trail, have := range rule.holders(live.Object) {
			f := derivedField{rule, trail, have, rule.holderAt(body.Object, trail)}
			if have[f.field] == nil || f.want[f.field] != nil || !f.isDefault(live, manager) {
				continue
			}
			if defaults = append(defaults, f.trail()); !reflect.DeepEqual(f.derive(have), f.derive(f.want)) {
				doubtful = append(doubtful, f)
			}
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	// What the apply leaves out may stay all the same, as another writer's.
	merged := fields.Predict(live, body, manager, defaults...).Object.Object
	for _, f := range doubtful {
		if after := f.holderAt(merged, f.holder); after != nil && !reflect.DeepEqual(f.derive(f.have), f.derive(after)) {
			stale = append(stale, f.trail())
		}
	}
	return stale
}

// holders yields each object in content that can hold the field, with its trail.
func (d derivation) holders(content map[string]any) iter.Seq2[fields.Trail, map[string]any] {
	return func(yield func(fields.Trail, map[string]any) bool) {
		descend(content, strings.Split(d.in, "."), nil, yield)
	}
}

func descend(value any, steps []string, trail fields.Trail, yield func(fields.Trail, map[string]any) bool) bool {
	entries, isMap := value.(map[string]any)
	switch {
	case len(steps) == 0:
		return !isMap || yield(trail, entries)
	case steps[0] != "*":
		return descend(entries[steps[0]], steps[1:], trail.Child("f:"+steps[0]), yield)
	}
	return !slices.ContainsFunc(object.Items(value), func(item map[string]any) bool {
		return !descend(item, steps[1:], trail.Child(fields.NameKey(object.Name(item))), yield)
	})
}

// holderAt returns the holder in content that has trail, or nil.
func (d derivation) holderAt(content map[string]any, trail fields.Trail) map[string]any {
	for at, holder := range d.holders(content) {
		if slices.Equal(at, trail) {
			return holder
		}
	}
	return nil
}
