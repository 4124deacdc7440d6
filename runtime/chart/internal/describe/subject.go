package main

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing/fstest"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/ignore"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
)

// A subject is the chart to describe, and what the text of its templates tells.
type subject struct {
	chart  *helmchart.Chart
	values map[string]any
	// optionalAPIs are the APIs, beyond Kubernetes' own, that the templates may look for in .Capabilities.
	// Each is GROUP/VERSION or GROUP/VERSION/KIND.
	optionalAPIs sets.Set[string]
	// namedKinds are the kinds that the templates spell out, whether or not the values render them.
	namedKinds sets.Set[string]
}

var (
	// Charts often ask for an API through a helper, so any string of that form counts.
	quotedAPI = regexp.MustCompile("[\"`](([a-z0-9-]+(?:\\.[a-z0-9-]+)+)/v[0-9][a-z0-9]*(?:/[A-Z]\\w*)?)[\"`]")
	kindLine  = regexp.MustCompile(`(?m)^kind: +["']?([A-Z]\w*)["']?\s*$`)
)

func newSubject(chart *helmchart.Chart, values map[string]any) *subject {
	s := &subject{chart: chart, values: values, optionalAPIs: sets.New[string](), namedKinds: sets.New[string]()}
	s.scan(chart)
	return s
}

func (s *subject) scan(chart *helmchart.Chart) {
	for _, template := range chart.Templates {
		if strings.HasPrefix(template.Name, "templates/tests/") {
			continue
		}
		for _, match := range quotedAPI.FindAllStringSubmatch(string(template.Data), -1) {
			if !scheme.Scheme.IsGroupRegistered(match[2]) {
				s.optionalAPIs.Insert(match[1])
			}
		}
		for _, match := range kindLine.FindAllStringSubmatch(string(template.Data), -1) {
			s.namedKinds.Insert(match[1])
		}
	}
	for _, dependency := range chart.Dependencies() {
		s.scan(dependency)
	}
}

// assumedPrefix begins the name of each CRD that stands for an optional API.
const assumedPrefix = "reconciler-gen-assumed-"

// files returns the chart as it is rendered in a scenario.
func (s *subject) files(in scenario) fs.FS {
	files := fstest.MapFS{}
	for _, file := range s.chart.Raw {
		files[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	delete(files, ignore.HelmIgnore) // The loader has applied it, and it might hide the files below.
	if in.upgrade {
		files["reconciler-gen-upgrade"] = &fstest.MapFile{} // Any change to the files begins a revision.
	}
	if in.optionalAPIs { // Templates take the kinds in crds/ for served. The chart's own files sort later, and so win.
		for i, api := range sets.List(s.optionalAPIs) {
			name := fmt.Sprint(assumedPrefix, i)
			files["crds/0-"+name+".yaml"] = &fstest.MapFile{Data: definitionOf(name, parseAPI(api))}
		}
	}
	return files
}

// parseAPI makes up a kind for an API that names none.
func parseAPI(api string) schema.GroupVersionKind {
	parts := strings.Split(api+"/Assumed", "/")
	return schema.GroupVersionKind{Group: parts[0], Version: parts[1], Kind: parts[2]}
}

func definitionOf(name string, kind schema.GroupVersionKind) []byte {
	return fmt.Appendf(nil, `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec: {group: %q, scope: Namespaced, names: {kind: %q}, versions: [{name: %q, served: true}]}
`, name, kind.Group, kind.Kind, kind.Version)
}
