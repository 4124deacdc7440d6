package decide

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// The server gives some fields a default that depends on other fields, and stores it.
// Nobody owns it, so no apply removes it, and it would outlive what it was derived from.
// Such a field is taken over when its basis changes. The apply then removes it, and the
// server derives it again, as for a new object.

// A derivation says that the server derives a field from its siblings.
type derivation struct {
	// holders is a pattern that leads to the objects that hold the field.
	holders object.Path
	field   string
	// derive returns the default or, where that is no single value, what it depends on.
	derive func(holder map[string]any) any
	// twin names a sibling that the server keeps equal to the field, if there is one.
	twin string
}

var derivations = map[schema.GroupKind][]derivation{
	{Kind: "PodTemplate"}:           ofPodSpec("template.spec"),
	{Kind: "ReplicationController"}: append(ofPodSpec("spec.template.spec"), derived("spec.selector", templateLabels)),

	{Group: "apps", Kind: "ReplicaSet"}: ofPodSpec("spec.template.spec"),
	{Group: "apps", Kind: "Deployment"}: ofRollingWorkload("spec.strategy"),
	{Group: "apps", Kind: "DaemonSet"}:  ofRollingWorkload("spec.updateStrategy"),
	object.StatefulSet:                  ofRollingWorkload("spec.updateStrategy"),

	object.Job:                        {derived("spec.parallelism", hasCompletions)},
	{Group: "batch", Kind: "CronJob"}: ofPodSpec("spec.jobTemplate.spec.template.spec"),

	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}: {derived("spec.policyTypes", policyTypes)},
}

func derived(pattern string, derive func(holder map[string]any) any) derivation {
	path := jsonpath.Pattern(pattern)
	return derivation{holders: path[:len(path)-1], field: path[len(path)-1].Field, derive: derive}
}

func (d derivation) withTwin(name string) derivation {
	d.twin = name
	return d
}

func ofPodSpec(at string) []derivation {
	return []derivation{
		derived(at+".serviceAccount", hasAccount).withTwin("serviceAccountName"),
		derived(at+".serviceAccountName", accountName).withTwin("serviceAccount"),
		derived(at+".containers[*].imagePullPolicy", pullPolicy("image")),
		derived(at+".initContainers[*].imagePullPolicy", pullPolicy("image")),
		derived(at+".volumes[*].image.pullPolicy", pullPolicy("reference")),
	}
}

func ofRollingWorkload(strategy string) []derivation {
	return append(ofPodSpec("spec.template.spec"), derived(strategy+".rollingUpdate", rolls))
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

// hasCompletions stands for the default of completions, which the server
// gives only together with the default of parallelism.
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
		_, tag, tagged := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
		if tag == "latest" || !tagged && !pinned {
			return string(corev1.PullAlways)
		}
		return string(corev1.PullIfNotPresent)
	}
}

// A derivedField is one place where a live object holds a default that an apply does not send.
type derivedField struct {
	derivation
	// holder leads to have in the live object, and to want in the apply.
	holder     object.Path
	have, want map[string]any
}

func (f derivedField) trail() fields.Trail { return fields.TrailOf(f.holder.Child(f.field)) }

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
		return ours.Has(fields.TrailOf(f.holder.Child(f.twin)))
	default:
		applied := slices.ContainsFunc(fields.Entries(live), func(entry fields.Entry) bool {
			return entry.Applied && entry.Fields.Has(at)
		})
		return !applied && reflect.DeepEqual(f.have[f.field], f.derive(f.have))
	}
}

// staleDerivedFields returns the defaults in live that the server would derive differently
// after an apply of body by manager.
func staleDerivedFields(body, live *unstructured.Unstructured, manager string) (stale []fields.Trail) {
	var doubtful []derivedField
	var defaults []fields.Trail
	for _, rule := range derivations[body.GroupVersionKind().GroupKind()] {
		for holder := range rule.holders.Matches(live.Object) {
			have := mapAt(live.Object, holder)
			f := derivedField{derivation: rule, holder: holder, have: have, want: mapAt(body.Object, holder)}
			if have[f.field] == nil || f.want[f.field] != nil || !f.isDefault(live, manager) {
				continue
			}
			defaults = append(defaults, f.trail())
			if !reflect.DeepEqual(f.derive(have), f.derive(f.want)) {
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
		if after := mapAt(merged, f.holder); after != nil && !reflect.DeepEqual(f.derive(f.have), f.derive(after)) {
			stale = append(stale, f.trail())
		}
	}
	return stale
}

func mapAt(content map[string]any, path object.Path) map[string]any {
	found, _ := path.Get(content).(map[string]any)
	return found
}
