package crdcheck

import (
	"encoding/json"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

const (
	// headroom is for what the API server and installers add to a CRD, such as its status and a CA bundle.
	headroom = 16 << 10
	// The default limits of etcd on an object, and of the API server on a request.
	maxStoredSize  = 1536<<10 - headroom
	maxRequestSize = 3<<20 - headroom
	// maxAnnotationsSize bounds client-side "kubectl apply", which copies the CRD into an annotation.
	maxAnnotationsSize = 256 << 10
)

const sizeRemedy = "shorten its descriptions with \"crds: {maxDescriptionLength: 0}\" in the config, " +
	"or mark large fields " + schemalessMarker + " and " + preserveMarker

func (c *checker) checkSize() {
	sent := jsonSize(c.Definition)
	if sent <= maxStoredSize {
		return
	}
	if stored := sent - sharedSize(c.Definition.Spec.Versions); stored > maxStoredSize {
		c.faultInKind("it has %d KiB, and etcd has room for %d; %s", stored>>10, maxStoredSize>>10, sizeRemedy)
	} else if sent > maxRequestSize {
		c.faultInKind("it has %d KiB, and a request has room for %d; %s", sent>>10, maxRequestSize>>10, sizeRemedy)
	}
}

// sharedSize returns what the API server saves by storing the schema once, if all versions have the same schema.
func sharedSize(versions []apiextensionsv1.CustomResourceDefinitionVersion) int {
	first := versions[0].Schema
	differs := func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return !reflect.DeepEqual(v.Schema, first)
	}
	if slices.ContainsFunc(versions, differs) {
		return 0
	}
	return (len(versions) - 1) * jsonSize(first)
}

// NeedsServerSideApply reports whether a CRD is too large for client-side "kubectl apply".
func NeedsServerSideApply(definition *apiextensionsv1.CustomResourceDefinition) bool {
	return jsonSize(definition) > maxAnnotationsSize
}

func jsonSize(value any) int {
	encoded, _ := json.Marshal(value) // Writing the CRD fails with the same error.
	return len(encoded)
}
