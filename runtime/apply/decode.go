package apply

import (
	"io"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/manifest"
)

// Decode reads up to 32 MiB of YAML or JSON manifests as unstructured objects. It
// skips empty documents and unpacks lists. It turns Argo CD's and Helm's hook, wave
// and keep annotations into this package's policy; nothing else does.
//
// If any document is broken it returns no object, and an error that names those, up to 100.
func Decode(r io.Reader) ([]client.Object, error) {
	decoded, err := manifest.Decode(r)
	if err != nil {
		return nil, err
	}
	objects := make([]client.Object, len(decoded))
	for i, obj := range decoded {
		objects[i] = obj
	}
	return objects, nil
}
