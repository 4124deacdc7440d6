package decide

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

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
	// basis returns what the default depends on.
	basis func(holder map[string]any) any
}

var derivations = map[schema.GroupKind][]derivation{
	{Kind: "PodTemplate"}:           ofPodSpec("template.spec"),
	{Kind: "ReplicationController"}: append(ofPodSpec("spec.template.spec"), derivation{"spec", "selector", templateLabels}),

	{Group: "apps", Kind: "ReplicaSet"}: ofPodSpec("spec.template.spec"),
	{Group: "apps", Kind: "Deployment"}: append(ofPodSpec("spec.template.spec"), derivation{"spec.strategy", "rollingUpdate", rolls}),
	{Group: "apps", Kind: "DaemonSet"}:  append(ofPodSpec("spec.template.spec"), derivation{"spec.updateStrategy", "rollingUpdate", rolls}),
	object.StatefulSet:                  append(ofPodSpec("spec.template.spec"), derivation{"spec.updateStrategy", "rollingUpdate", rolls}),

	{Group: "batch", Kind: "CronJob"}: ofPodSpec("spec.jobTemplate.spec.template.spec"),

	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}: {{"spec", "policyTypes", hasEgress}},
}

func ofPodSpec(at string) []derivation {
	return []derivation{
		{at, "serviceAccount", func(pod map[string]any) any { return accountName(pod) != "" }},
		{at, "serviceAccountName", accountName},
		{at + ".containers.*", "imagePullPolicy", isLatest("image")},
		{at + ".initContainers.*", "imagePullPolicy", isLatest("image")},
		{at + ".volumes.*.image", "pullPolicy", isLatest("reference")},
	}
}

func templateLabels(spec map[string]any) any {
	return object.Map(spec, "template", "metadata", "labels")
}

func hasEgress(spec map[string]any) any { return len(object.Items(spec["egress"])) > 0 }

func rolls(strategy map[string]any) any {
	return strategy["type"] == nil || strategy["type"] == "RollingUpdate"
}

// accountName reads two fields that the server keeps equal. The first has precedence.
func accountName(pod map[string]any) any {
	name, _ := pod["serviceAccountName"].(string)
	deprecated, _ := pod["serviceAccount"].(string)
	return cmp.Or(name, deprecated)
}

func isLatest(name string) func(map[string]any) any {
	return func(holder map[string]any) any {
		image, _ := holder[name].(string)
		image, _, pinned := strings.Cut(image, "@")
		_, tag, tagged := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
		return tag == "latest" || !tagged && !pinned
	}
}

// staleDerivedFields returns the defaults in live whose basis an apply of body by manager would change.
func staleDerivedFields(body, live *unstructured.Unstructured, manager string) (stale []fields.Trail) {
	rules := derivations[body.GroupVersionKind().GroupKind()]
	var merged map[string]any // It is costly, and most changes do without it.
	for _, rule := range rules {
		for trail, have := range rule.holders(live.Object) {
			at, want := trail.Child("f:"+rule.field), rule.holderAt(body.Object, trail)
			if have[rule.field] == nil || want[rule.field] != nil || reflect.DeepEqual(rule.basis(have), rule.basis(want)) || fields.Owned(live, at) {
				continue
			}
			if merged == nil {
				merged = fields.Predict(live, body, manager, defaultedFields(live, rules)...).Object.Object
			}
			if after := rule.holderAt(merged, trail); after != nil && !reflect.DeepEqual(rule.basis(have), rule.basis(after)) {
				stale = append(stale, at)
			}
		}
	}
	return stale
}

// defaultedFields returns the fields of rules that no manager of live owns.
func defaultedFields(live *unstructured.Unstructured, rules []derivation) (defaulted []fields.Trail) {
	for _, rule := range rules {
		for trail := range rule.holders(live.Object) {
			if at := trail.Child("f:" + rule.field); !fields.Owned(live, at) {
				defaulted = append(defaulted, at)
			}
		}
	}
	return defaulted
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

var clusterIP = object.Path{{Field: "spec"}, {Field: "clusterIP"}}

// silentlyRefused returns an error for a change that the server would accept and then
// not make: a headless Service keeps its clusterIP of None when we stop sending that.
func silentlyRefused(o Object) error {
	want := o.Desired
	if want.ID.GroupKind() != object.Service || clusterIP.Get(o.Live.Object) != corev1.ClusterIPNone || want.Policy.Ignores(clusterIP) {
		return nil
	}
	spec := object.Map(want.Enforced.Object, "spec")
	if ours, _ := fields.Applied(o.Live, o.Set.Manager.Name).Covers(clusterIP); !ours || spec["clusterIP"] != nil || spec["type"] == string(corev1.ServiceTypeExternalName) {
		return nil
	}
	return apierrors.NewInvalid(object.Service, want.ID.Name, field.ErrorList{
		field.Invalid(field.NewPath("spec", "clusterIP"), "", "a headless Service cannot be given an address"),
	})
}
