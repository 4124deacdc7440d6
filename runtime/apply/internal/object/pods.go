package object

import (
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// PodSpec returns the spec of a Pod, or of the pod template of a built-in workload, or nil.
func PodSpec(content map[string]any) map[string]any {
	if content["kind"] == Pod.Kind {
		return Map(content, "spec")
	}
	return Map(PodTemplate(content), "spec")
}

// podTemplatePaths are where the built-in workloads have their pod templates.
var podTemplatePaths = []Path{
	{{Field: "spec"}, {Field: "template"}},
	{{Field: "spec"}, {Field: "jobTemplate"}, {Field: "spec"}, {Field: "template"}},
	{{Field: "template"}},
}

// podTemplatePath returns where content has its pod template or, if it has none, where most workloads do.
func podTemplatePath(content map[string]any) Path {
	for _, path := range podTemplatePaths {
		if _, ok := path.Get(content).(map[string]any); ok {
			return path
		}
	}
	return podTemplatePaths[0]
}

// PodTemplate returns the pod template of a built-in workload, or nil.
func PodTemplate(content map[string]any) map[string]any {
	template, _ := podTemplatePath(content).Get(content).(map[string]any)
	return template
}

// ReloadedPath leads to the annotation by which the pods of a workload are restarted.
func ReloadedPath(content map[string]any) Path {
	return slices.Concat(podTemplatePath(content), Annotations).Child(wellknown.ReloadedAnnotation)
}
