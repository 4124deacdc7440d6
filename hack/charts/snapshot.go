package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// A snapshot has the fields of each object by their paths. An object's key is "Kind namespace/name".
type snapshot map[string]map[string]string

// bookkeeping are the kinds that the control plane makes for itself, and our owner's kind.
var bookkeeping = []string{
	"Event", "Lease", "IPAddress", "Endpoints", "EndpointSlice", "ComponentStatus", "ControllerRevision", "PodTemplate",
}

// snapshot returns what the release has added to the cluster.
func (p *plane) snapshot(ctx context.Context) (snapshot, error) {
	config := rest.CopyConfig(p.Config)
	config.WarningHandler = rest.NoWarnings{}
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // A chart's APIService never answers.
		return nil, err
	}
	objects, server := snapshot{}, dynamic.NewForConfigOrDie(config)
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if !slices.Contains(resource.Verbs, "list") || slices.Contains(bookkeeping, resource.Kind) {
				continue
			}
			version := schema.FromAPIVersionAndKind(list.GroupVersion, "").GroupVersion()
			found, err := server.Resource(version.WithResource(resource.Name)).List(ctx, metav1.ListOptions{})
			if apierrors.IsNotFound(err) { // Its definition has just gone.
				continue
			} else if err != nil {
				return nil, err
			}
			for _, obj := range found.Items {
				key := fmt.Sprintf("%s %s/%s", obj.GetKind(), obj.GetNamespace(), obj.GetName())
				if p.baseline[key] == nil && !isByProduct(&obj) {
					objects[key] = fieldsOf(&obj)
				}
			}
		}
	}
	return objects, nil
}

// isByProduct reports whether obj is a tool's record of the release, or was made because of another object.
func isByProduct(obj *unstructured.Unstructured) bool {
	controller := metav1.GetControllerOf(obj)
	return controller != nil && controller.Kind == "StatefulSet" ||
		obj.GetLabels()["kube-aggregator.kubernetes.io/automanaged"] != "" ||
		strings.HasPrefix(obj.GetName(), "sh.helm.release.") && obj.GetLabels()["owner"] == "helm" ||
		strings.HasPrefix(obj.GetName(), "reconciler-gen.release.")
}

func fieldsOf(obj *unstructured.Unstructured) map[string]string {
	fields := map[string]string{}
	content := maps.Clone(obj.Object)
	delete(content, "status")
	metadata, _ := content["metadata"].(map[string]any)
	content["metadata"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}
	flatten(fields, "", content)
	maps.DeleteFunc(fields, func(path, value string) bool {
		isMark := strings.Contains(path, "reconciler-gen.dev/") || strings.Contains(path, "meta.helm.sh/") ||
			path == ".metadata.labels.app.kubernetes.io/managed-by" && value == "Helm"
		isJobsUID := strings.HasSuffix(path, "controller-uid")
		return isMark && strings.HasPrefix(path, ".metadata.") || isJobsUID
	})
	return fields
}

func flatten(fields map[string]string, path string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, inner := range value {
			flatten(fields, path+"."+key, inner)
		}
	case []any:
		for i, item := range value {
			flatten(fields, fmt.Sprintf("%s[%d]", path, i), item)
		}
	default:
		fields[path] = fmt.Sprint(value)
	}
}

// changedFields returns "key path" for each field that differs, in the objects that both have.
func changedFields(a, b snapshot) (changed []string) {
	for key, fields := range a {
		if b[key] == nil {
			continue
		}
		all := maps.Clone(fields)
		maps.Copy(all, b[key])
		for path := range all {
			if fields[path] != b[key][path] {
				changed = append(changed, key+" "+path)
			}
		}
	}
	slices.Sort(changed)
	return changed
}

// onlyIn returns the keys of the objects that a has and b lacks.
func onlyIn(a, b snapshot) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(key string) bool { return b[key] != nil })
}
