package main

import (
	"context"
	"encoding/base64"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A scenario is a situation in which the same values may render other objects.
type scenario struct {
	// optionalAPIs says that the cluster serves every optional API that the templates name.
	optionalAPIs bool
	upgrade      bool
}

func (in scenario) String() string {
	text := "an install"
	if in.upgrade {
		text = "an upgrade"
	}
	if in.optionalAPIs {
		text += " with the APIs that it asks for"
	}
	return text
}

// An exploration is all that a chart does for one owner, over the scenarios.
type exploration struct {
	objects []*unstructured.Unstructured
	// lookups have no namespace if they are for a cluster-scoped kind, or for all namespaces.
	lookups []inputs.Request
	// rendered counts the scenarios that did not fail.
	rendered int
	failures []failure
}

type failure struct {
	scenario
	err error
}

// explore installs and upgrades the chart in memory, without its optional APIs and with them.
func (s *subject) explore(ctx context.Context, owner client.ObjectKey, options chart.Options) *exploration {
	installs := []scenario{{}}
	if len(s.optionalAPIs) > 0 {
		installs = append(installs, scenario{optionalAPIs: true})
	}
	e := &exploration{}
	for _, install := range installs {
		installed, lookups, err := s.render(ctx, install, owner, options, nil)
		e.add(install, installed, lookups, err)
		if err != nil {
			continue
		}
		// Charts refuse an upgrade that does not find the passwords of the install.
		upgrade := scenario{optionalAPIs: install.optionalAPIs, upgrade: true}
		upgraded, lookups, err := s.render(ctx, upgrade, owner, options, asStored(installed))
		e.add(upgrade, upgraded, lookups, err)
	}
	return e
}

func (e *exploration) add(in scenario, objects []client.Object, lookups []inputs.Request, err error) {
	if err != nil {
		e.failures = append(e.failures, failure{in, err})
		return
	}
	e.rendered++
	e.lookups = append(e.lookups, lookups...)
	for _, obj := range objects {
		if !strings.HasPrefix(obj.GetName(), assumedPrefix) {
			e.objects = append(e.objects, obj.(*unstructured.Unstructured))
		}
	}
}

// render renders one scenario in a cluster that holds only the existing objects.
func (s *subject) render(
	ctx context.Context, in scenario, key client.ObjectKey, options chart.Options, existing []client.Object,
) ([]client.Object, []inputs.Request, error) {
	c, err := chart.New(nil, s.files(in), options)
	if err != nil {
		return nil, nil, err
	}
	owner := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if in.upgrade { // An owner counts as installed once it has the record of a set.
		owner.Annotations = map[string]string{"describe." + wellknown.Domain + "/set": "{}"}
	}
	cluster := inputs.InMemory(inputs.Memory{Objects: existing, Scheme: scheme.Scheme}, key.Namespace)
	objects, err := c.Render(pass.With(ctx, &pass.Scope{Inputs: cluster}), owner, s.values)
	return objects, cluster.Requests(), err
}

// asStored returns the objects as a lookup finds them: the API server moves a Secret's stringData into its data.
func asStored(objects []client.Object) []client.Object {
	var stored []client.Object
	for _, obj := range objects {
		copied := obj.(*unstructured.Unstructured).DeepCopy()
		plain, _, _ := unstructured.NestedStringMap(copied.Object, "stringData")
		if len(plain) > 0 && copied.Object["data"] == nil {
			copied.Object["data"] = map[string]any{}
		}
		for key, value := range plain {
			encoded := base64.StdEncoding.EncodeToString([]byte(value))
			// This fails only where data is no map, and then the API server refuses the Secret.
			_ = unstructured.SetNestedField(copied.Object, encoded, "data", key)
		}
		stored = append(stored, copied)
	}
	return stored
}
